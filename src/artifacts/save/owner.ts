import { createHash } from 'node:crypto';

/** What each object of an output carries in its metadata, so that Artifact GC deletes no other. */
export function ownerMark(
  { workflowUid, nodeId }: { workflowUid: string; nodeId: string },
  artifact: string,
): string {
  const owner = `${workflowUid}/${nodeId}/${artifact}`;
  return createHash('sha256').update(owner).digest('hex').slice(0, 32);
}
