import { keysOf } from '../../base/json.ts';
import { ANNOTATION_PREFIX, annotationsOf } from '../../pod/annotations.ts';
import { INPUT_OPTIONS, OUTPUT_OPTIONS } from '../../pod/artifact-options.ts';
import { SETTINGS } from '../../pod/settings.ts';
import type { Template } from '../../pod/template.ts';
import type { Step } from '../step.ts';

export function warnOfIdleAnnotations({ template, log }: Step): void {
  for (const annotation of keysOf(annotationsOf(template.json))) {
    const cause = annotation.startsWith(ANNOTATION_PREFIX) && faultOf(annotation, template);
    if (cause) log.warn('an annotation has no effect', { annotation, cause });
  }
}

function faultOf(annotation: string, template: Template): string | undefined {
  const setting = SETTINGS.find((each) => ANNOTATION_PREFIX + each.name === annotation);
  if (setting?.name === 'sync-logs' && !template.archivesLogs) return 'archiveLogs is off';
  if (setting && setting.scope !== 'executor') return undefined;
  const [, name, option = ''] = /^[^/]*\/(?:(.*)\.)?(.*)$/s.exec(annotation) ?? [];
  if (name === undefined) {
    const isOption = OUTPUT_OPTIONS.includes(option);
    return isOption ? `write ${ANNOTATION_PREFIX}NAME.${option}` : 'there is no such setting';
  }
  const output = template.outputArtifacts.find((each) => each.name === name);
  if (!output && !template.inputArtifacts.some((each) => each.name === name)) {
    return `the template has no artifact ${name}`;
  }
  const known = output ? OUTPUT_OPTIONS : INPUT_OPTIONS;
  if (!known.includes(option)) {
    return `the options of an ${output ? 'output' : 'input'} are ${known.join(', ')}`;
  }
  const isAlone = option === 'checkpoint-key' && output?.options.checkpointMs === 0;
  return isAlone ? `it needs ${ANNOTATION_PREFIX}${name}.checkpoint` : undefined;
}
