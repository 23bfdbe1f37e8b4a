import type { IHasher } from 'hash-wasm';
import type { AddToCrc } from '../base/codecs.ts';
import { crc32, installedCodecs } from '../base/codecs.ts';

/** All are reflected, and start and end with every bit set. */
const KINDS = {
  crc32: { bits: 32n, polynomial: 0xedb88320n },
  crc32c: { bits: 32n, polynomial: 0x82f63b78n },
  crc64ecma: { bits: 64n, polynomial: 0xc96c5795d7870f42n },
  crc64nvme: { bits: 64n, polynomial: 0x9a6c9329ac4bc9b5n },
};

export type CrcName = keyof typeof KINDS;

export interface Hasher {
  update: (bytes: Buffer) => void;
  /** A CRC has its most significant byte first. */
  digest: () => Buffer;
}

export function isCrc(name: string): name is CrcName {
  return name in KINDS;
}

/** An instance takes long to make, so all sums of one kind take turns on it. */
const instances = new Map<CrcName, Promise<IHasher>>();

/** Gives a maker of running sums. */
export async function crcMaker(name: CrcName, codecs = installedCodecs()): Promise<() => Hasher> {
  if (name === 'crc32') return () => startSum(name, crc32);
  if (name === 'crc32c' && codecs) return () => startSum(name, codecs.crc32c);
  const pending = instances.get(name) ?? createInstance(name);
  instances.set(name, pending);
  const shared = await pending;
  return () => {
    let state = shared.init().save();
    return {
      update: (bytes) => void (state = shared.load(state).update(bytes).save()),
      digest: () => Buffer.from(shared.load(state).digest('binary')),
    };
  };
}

function startSum(name: CrcName, add: AddToCrc): Hasher {
  let sum = 0;
  return {
    update: (bytes) => void (sum = add(bytes, sum)),
    digest: () => bytesOf(name, BigInt(sum)),
  };
}

async function createInstance(name: CrcName): Promise<IHasher> {
  const { createCRC32, createCRC64 } = await import('./crc-wasm.ts');
  const { bits, polynomial } = KINDS[name];
  return bits === 32n ? createCRC32(Number(polynomial)) : createCRC64(polynomial.toString(16));
}

/** The CRC of some bytes in a row. */
export interface PieceSum {
  value: Buffer;
  size: number;
}

/** The CRC of all the pieces, one after the other, without their bytes. */
export function joinCrcs(name: CrcName, pieces: PieceSum[]): Buffer {
  const factors = new Map<number, bigint>();
  let sum = 0n;
  for (const { value, size } of pieces) {
    const factor = factors.get(size) ?? factorFor(name, size);
    factors.set(size, factor);
    sum = multiply(name, sum, factor) ^ BigInt(`0x${value.toString('hex')}`);
  }
  return bytesOf(name, sum);
}

/** Each byte that follows multiplies a sum by x to the 8th. The highest bit stands for 1. */
function factorFor(name: CrcName, size: number): bigint {
  let factor = 1n << (KINDS[name].bits - 1n);
  for (let left = size, square = factor >> 8n; left > 0; left = Math.floor(left / 2)) {
    if (left % 2 === 1) factor = multiply(name, factor, square);
    square = multiply(name, square, square);
  }
  return factor;
}

function multiply(name: CrcName, a: bigint, b: bigint): bigint {
  const { bits, polynomial } = KINDS[name];
  let product = 0n;
  for (let bit = bits - 1n, term = b; bit >= 0n; bit--) {
    if ((a >> bit) & 1n) product ^= term;
    term = (term >> 1n) ^ (term & 1n ? polynomial : 0n);
  }
  return product;
}

function bytesOf(name: CrcName, sum: bigint): Buffer {
  return Buffer.from(sum.toString(16).padStart(Number(KINDS[name].bits) / 4, '0'), 'hex');
}
