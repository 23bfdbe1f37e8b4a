import type { Reply } from '../../net/client.ts';
import type { Content } from '../driver.ts';
import { garbled, isRefusal, rejectPage, xmlRefusal } from '../store-error.ts';
import type { Headers } from '../wire.ts';
import type { XmlElement } from '../xml.ts';
import { parseXml } from '../xml.ts';

// Requests to the stores that answer in XML: S3, OSS and Azure.

export interface Call {
  method: string;
  /** Empty for the bucket itself. */
  key: string;
  query?: Record<string, string>;
  headers?: Headers;
  content?: Content;
  /** What the session adds for the store to check the content by. The default is `md5`. */
  guard?: 'md5' | 'sha256' | 'none';
  isCleanUp?: boolean;
}

export interface Session {
  /** Signs and sends. Throws on a refusal. */
  call: (call: Call) => Promise<Reply>;
}

/** A call whose answer is its headers. */
export async function act(session: Session, call: Call): Promise<Reply> {
  const reply = rejectPage(await session.call(call));
  const body = await reply.text();
  if (body.trim() === '') return reply;
  if (parseXml(body)?.name === 'Error') throw xmlRefusal(reply, body);
  if (reply.header('etag') === '') throw garbled('the answer has a body');
  return reply;
}

/** A call whose answer is a document. Its root element must be named `root`, if that is given. */
export async function ask(
  session: Session,
  call: Call,
  root = '',
): Promise<XmlElement | undefined> {
  const xml = await readAnswer(await session.call(call));
  if (root !== '' && xml?.name !== root) throw garbled(`the answer is no ${root}`);
  return xml;
}

export async function readAnswer(reply: Reply): Promise<XmlElement | undefined> {
  const body = await reply.text();
  const xml = parseXml(body);
  // A slow call gets its 200 at once, and may fail after that.
  if (xml?.name === 'Error') throw xmlRefusal(reply, body);
  return xml;
}

/** Something that a request is better with, but that some stores refuse. */
export class Extension {
  /** Undefined until a store has answered. */
  isTaken: boolean | undefined;

  constructor(isTaken?: boolean) {
    this.isTaken = isTaken;
  }

  /** After a refusal `attempt` runs without it. If that helps, so do all later ones. */
  async use<T>(attempt: (isOn: boolean) => Promise<T>): Promise<T> {
    if (this.isTaken !== undefined) return attempt(this.isTaken);
    try {
      const result = await attempt(true);
      this.isTaken ??= true;
      return result;
    } catch (error) {
      if (!isRefusal(error) || ![400, 403, 501].includes(error.status)) throw error;
      const result = await attempt(false);
      this.isTaken = false;
      return result;
    }
  }
}

/** Runs `work` once for all callers, and again only if it failed. */
export function once<T>(work: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () =>
    (result ??= work().catch((error: unknown) => {
      result = undefined;
      throw error;
    }));
}
