import { field, itemsOf, keysOf, textOf } from '../../base/json.ts';
import { ANNOTATION_PREFIX, annotationsOf } from '../../pod/annotations.ts';
import type { Template } from '../../pod/template.ts';
import type { Step } from '../step.ts';

/** `init` has refused the unknown ones. These are known, and may come from `templateDefaults`. */
export function warnOfIdleAnnotations({ template, features, log }: Step): void {
  for (const annotation of keysOf(annotationsOf(template.json))) {
    if (!annotation.startsWith(ANNOTATION_PREFIX)) continue;
    const cause = whyIdle(annotation.slice(ANNOTATION_PREFIX.length), template);
    if (cause) log.warn('an annotation has no effect', { annotation, cause });
  }
  const names = itemsOf(field(template.json, 'initContainers')).map((each) =>
    textOf(field(each, 'name')),
  );
  if (names.length > 0 && (features.maskSecrets || features.maskVariables.length > 0)) {
    log.warn(
      "the logs of the template's initContainers are not masked, since they have no emissary",
      {
        containers: names.join(', '),
      },
    );
  }
}

function whyIdle(name: string, template: Template): string | undefined {
  if (name === 'sync-logs' && !template.archivesLogs) return 'archiveLogs is off';
  const [, artifact, option] = /^(.*)\.(.*)$/s.exec(name) ?? [];
  if (artifact === undefined) return undefined;
  if (template.inputArtifacts.length + template.outputArtifacts.length === 0) {
    return 'the template has no artifacts';
  }
  const output = template.outputArtifacts.find((each) => each.name === artifact);
  if (option?.startsWith('cache-') && output?.options.cache.length === 0) {
    return `it needs ${ANNOTATION_PREFIX}${artifact}.cache`;
  }
  const isAlone = option?.startsWith('checkpoint-') && output?.options.checkpointMs === 0;
  return isAlone ? `it needs ${ANNOTATION_PREFIX}${artifact}.checkpoint` : undefined;
}
