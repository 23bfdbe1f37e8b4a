// How a command that was exec'd into the `wait` container reaches the deadline monitor.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { makeFolder, publishFile, readTextOrEmpty, readUserFile } from '../base/files.ts';
import { field, flagOf, parseJson, textOf } from '../base/json.ts';
import { countdown } from '../base/timers.ts';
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
  makeFolder(folder);
  const file = `${folder}/${Date.now()}-${process.pid}`;
  using changes = new Changes([folder]);
  using patience = countdown(limitMs);
  try {
    publishFile(file + REQUEST, Buffer.from(JSON.stringify(request)), 0o644);
    if (!(await changes.until(() => existsSync(file + ANSWER), patience.signal))) {
      throw new Error(`the deadline monitor didn't answer within ${limitMs / 1000}s`);
    }
    return parseAcknowledgement(readTextOrEmpty(file + ANSWER));
  } finally {
    for (const ending of [REQUEST, ANSWER]) rmSync(file + ending, { force: true });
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
  if (!existsSync(folder)) return;
  for (const name of readdirSync(folder).toSorted()) {
    if (!name.endsWith(REQUEST)) continue;
    const file = `${folder}/${name.slice(0, -REQUEST.length)}`;
    const content = readUserFile(file + REQUEST, REQUEST_LIMIT_BYTES);
    rmSync(file + REQUEST, { force: true, recursive: true });
    if (content.kind !== 'content') continue;
    const json = parseJson('a handed-over request', content.bytes.toString());
    const acknowledgement = answer({
      value: textOf(field(json, 'value')),
      replaces: textOf(field(json, 'replaces')),
    });
    publishFile(file + ANSWER, Buffer.from(JSON.stringify(acknowledgement)), 0o644);
  }
}

function folderOf(paths: Paths): string {
  return `${paths.shared}/execution`;
}
