// The wire format of protobuf, by field numbers. A schema would need a library that takes long to load.

const VARINT = 0;
const SIZED = 2;
const FIXED_BYTES: Record<number, number> = { 1: 8, 5: 4 };

/** An undefined field is left out, an array is a repeated field, and an object is a message. */
export interface Fields {
  [field: number]: Value | Value[] | undefined;
}
type Value = string | number | boolean | Buffer | Message | Fields;

export function encode(fields: Fields): Buffer {
  const parts = Object.entries(fields).flatMap(([field, values]) =>
    [values ?? []].flat().flatMap((value: Value) => {
      const tag = Number(field) * 8;
      if (typeof value === 'number' || typeof value === 'boolean') {
        return [varint(tag + VARINT), varint(Number(value))];
      }
      return [varint(tag + SIZED), delimited(bytesOf(value))];
    }),
  );
  return Buffer.concat(parts);
}

/** With its length before it. */
export function delimited(bytes: Buffer): Buffer {
  return Buffer.concat([varint(bytes.length), bytes]);
}

/** The messages in a row of delimited ones. */
export function splitDelimited(bytes: Buffer): Message[] {
  const messages: Message[] = [];
  for (const cursor = new Cursor(bytes); cursor.hasMore();) {
    messages.push(new Message(cursor.take(cursor.takeVarint())));
  }
  return messages;
}

/** A message that was received. An absent field reads as empty or 0, and a fixed-size number as bytes. */
export class Message {
  readonly encoded: Buffer;
  private readonly fields = new Map<number, (number | Buffer)[]>();

  constructor(encoded: Buffer = Buffer.alloc(0)) {
    this.encoded = encoded;
    for (const cursor = new Cursor(encoded); cursor.hasMore();) {
      const tag = cursor.takeVarint();
      const [field, type] = [Math.floor(tag / 8), tag % 8];
      const values = this.fields.get(field) ?? [];
      this.fields.set(field, values);
      if (type === VARINT) values.push(cursor.takeVarint());
      else
        values.push(cursor.take(type === SIZED ? cursor.takeVarint() : (FIXED_BYTES[type] ?? NaN)));
    }
  }

  has(field: number): boolean {
    return this.fields.has(field);
  }

  numbers(field: number): number[] {
    return (this.fields.get(field) ?? []).filter((value) => typeof value === 'number');
  }

  /** Exact below 2^53. */
  number(field: number): number {
    return this.numbers(field).at(-1) ?? 0;
  }

  bytes(field: number): Buffer {
    return this.buffers(field).at(-1) ?? Buffer.alloc(0);
  }

  text(field: number): string {
    return this.bytes(field).toString();
  }

  message(field: number): Message {
    return new Message(this.bytes(field));
  }

  messages(field: number): Message[] {
    return this.buffers(field).map((bytes) => new Message(bytes));
  }

  buffers(field: number): Buffer[] {
    return (this.fields.get(field) ?? []).filter((value) => typeof value !== 'number');
  }
}

class Cursor {
  private readonly bytes: Buffer;
  private at = 0;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  hasMore(): boolean {
    return this.at < this.bytes.length;
  }

  take(size: number): Buffer {
    if (!(this.at + size <= this.bytes.length))
      throw new Error('its answer is not a valid message');
    return this.bytes.subarray(this.at, (this.at += size));
  }

  takeVarint(): number {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.take(1).readUInt8();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }
}

function bytesOf(value: string | Buffer | Message | Fields): Buffer {
  if (typeof value === 'string') return Buffer.from(value);
  if (value instanceof Message) return value.encoded;
  return Buffer.isBuffer(value) ? value : encode(value);
}

function varint(value: number): Buffer {
  const bytes: number[] = [];
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest >= 128n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return Buffer.from([...bytes, Number(rest)]);
}
