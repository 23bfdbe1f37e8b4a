// A pod is told neither its node's name nor which attempt it is. But a node's ID ends in the FNV-1a
// hash of that name, the name of attempt N ends in `(N)`, and FNV-1a can be run backwards.
const PRIME = 0x01000193;
/** Times PRIME, this gives 1 in 32 bits. */
const INVERSE = 0x359c449b;
/** Of the attempts before this one, one of so many must have left a record. */
const NEAR_ATTEMPTS = 5;

/** What follows if this node is attempt N, for one N. */
export interface Guess {
  /** The name of the step's folder. */
  step: string;
  /** The hashes of the attempts just before. One of them in that folder proves the guess. */
  earlier: number[];
}

/** 0 for the root node, whose ID is the workflow's name. */
export function hashOfNode(nodeId: string, workflowName: string): number {
  return Number(nodeId.slice(workflowName.length + 1)) >>> 0;
}

/** The same for attempts 0 to 9, whose digits differ only in the four bits that are dropped. */
export function stepOf(hash: number, attempt = 0): string {
  return (unhash(hash, `${attempt})`) >>> 4).toString(16).padStart(7, '0');
}

/** For each attempt from the tenth retry up to `limit`. */
export function laterGuesses(hash: number, limit: number): Guess[] {
  return Array.from({ length: Math.max(limit - 9, 0) }, (_, index) => {
    const attempt = 10 + index;
    const start = unhash(hash, `${attempt})`);
    const before = Array.from({ length: NEAR_ATTEMPTS }, (__, back) => attempt - 1 - back);
    return {
      step: stepOf(hash, attempt),
      earlier: before.map((each) => hashOn(start, `${each})`)),
    };
  });
}

function hashOn(start: number, text: string): number {
  return Buffer.from(text).reduce((hash, byte) => Math.imul(hash ^ byte, PRIME) >>> 0, start);
}

/** The hash as it was before its last characters, if those are `ending`. */
function unhash(hash: number, ending: string): number {
  return Buffer.from(ending).reduceRight((at, byte) => (Math.imul(at, INVERSE) ^ byte) >>> 0, hash);
}
