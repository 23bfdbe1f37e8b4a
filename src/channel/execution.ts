// How a command that was exec'd into the `wait` container reaches the deadline monitor.
import { existsSync } from 'node:fs';
import { field, flagOf, parseJson, textOf } from '../base/json.ts';
import { countdown } from '../base/timers.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';
import { Changes } from './changes.ts';

export interface HandOver {
  /** The execution annotation's new value. */
  value: string;
  /** The value before it, which the downward API file may still come to show. */
  replaces: string;
}

export interface Acknowledgement {
  accepted: boolean;
  message: string;
}

const REQUEST = '.request';
const ANSWER = '.answer';
/** Twice what Kubernetes allows for a pod's annotations. */
const REQUEST_LIMIT_BYTES = 512 * 1024;

/** Gives the monitor's answer. A request that gets none in time is taken back. */
export async function handOver(
  paths: Paths,
  request: HandOver,
  limitMs: number,
): Promise<Acknowledgement> {
  const folder = folderOf(paths);
  if (!existsSync(paths.shared))
    throw new Error(`${paths.shared} is missing: this is no step's pod`);
  const shared = sharedVolume(paths);
  shared.makeFolder(folder);
  const file = `${folder}/${Date.now()}-${process.pid}`;
  using changes = new Changes([folder]);
  using patience = countdown(limitMs);
  try {
    shared.publish(file + REQUEST, Buffer.from(JSON.stringify(request)), 0o644);
    if (!(await changes.until(() => shared.has(file + ANSWER), patience.signal))) {
      throw new Error(`the deadline monitor didn't answer within ${limitMs / 1000}s`);
    }
    return parseAcknowledgement(shared.text(file + ANSWER));
  } finally {
    for (const ending of [REQUEST, ANSWER]) shared.remove(file + ending);
  }
}

export function parseAcknowledgement(text: string): Acknowledgement {
  const json = parseJson("the deadline monitor's answer", text);
  return { accepted: flagOf(field(json, 'accepted')), message: textOf(field(json, 'message')) };
}

/** Answers the requests that are waiting, oldest first. With none ever made, it costs one `stat`. */
export function answerHandOvers(
  paths: Paths,
  answer: (request: HandOver) => Acknowledgement,
): void {
  const folder = folderOf(paths);
  const shared = sharedVolume(paths);
  if (!shared.has(folder)) return;
  for (const name of shared.list(folder).toSorted()) {
    if (!name.endsWith(REQUEST)) continue;
    const file = `${folder}/${name.slice(0, -REQUEST.length)}`;
    const content = shared.read(file + REQUEST, REQUEST_LIMIT_BYTES);
    shared.remove(file + REQUEST);
    if (content.kind !== 'content') continue;
    const json = parseJson('a handed-over request', content.bytes.toString());
    const acknowledgement = answer({
      value: textOf(field(json, 'value')),
      replaces: textOf(field(json, 'replaces')),
    });
    shared.publish(file + ANSWER, Buffer.from(JSON.stringify(acknowledgement)), 0o644);
  }
}

function folderOf(paths: Paths): string {
  return `${paths.shared}/execution`;
}
