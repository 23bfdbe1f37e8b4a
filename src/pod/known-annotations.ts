// A misspelt name would switch nothing on, in silence: no masking, say, or no checkpoints.
import { quote } from '../base/errors.ts';
import { field, keysOf } from '../base/json.ts';
import { ANNOTATION_PREFIX, annotationsOf } from './annotations.ts';
import { INPUT_OPTIONS, OUTPUT_OPTIONS } from './artifact-options.ts';
import { SETTINGS, variableOf } from './settings.ts';
import type { Template } from './template.ts';

/** The most slips in a prefix that is still taken to be meant as ours. */
const PREFIX_SLIPS = 3;
/** What it asked for always holds. */
const RETIRED = 'strict-outputs';

/** Throws if an annotation is meant for this executor, and is none that it reads. */
export function checkAnnotations(template: Template): void {
  const annotations = keysOf(annotationsOf(template.json));
  for (const annotation of annotations) {
    const fault = annotation.startsWith(ANNOTATION_PREFIX)
      ? faultOfName(annotation.slice(ANNOTATION_PREFIX.length), template)
      : faultOfPrefix(annotation);
    if (fault !== '') throw new Error(`annotation ${quote(annotation)} ${fault}`);
  }
  for (const label of keysOf(field(field(template.json, 'metadata'), 'labels'))) {
    const isOurs = label.startsWith(ANNOTATION_PREFIX) && isKnown(afterPrefix(label));
    if (isOurs && !annotations.includes(label)) {
      throw new Error(`label ${quote(label)} has no effect: put it under annotations`);
    }
  }
}

function faultOfName(name: string, template: Template): string {
  if (stepSettings().includes(name) || name === RETIRED) return '';
  if (SETTINGS.some((setting) => setting.name === name)) {
    return `can't be set for one template: set ${variableOf(name)} in the controller's executor.env`;
  }
  const inputs = template.inputArtifacts.map((artifact) => artifact.name);
  const outputs = template.outputArtifacts.map((artifact) => artifact.name);
  const known = optionsOf(outputs, OUTPUT_OPTIONS).concat(optionsOf(inputs, INPUT_OPTIONS));
  if (known.includes(name)) return '';
  const dot = name.lastIndexOf('.');
  const artifact = name.slice(0, Math.max(dot, 0));
  const option = name.slice(dot + 1);
  if (!isOption(option)) {
    const others = known.length > 0 ? known : optionsOf(dot > 0 ? [artifact] : [], OUTPUT_OPTIONS);
    return `is unknown; ${suggestion(name, stepSettings().concat(others))}`;
  }
  if (dot <= 0) return `needs an artifact's name: write ${ANNOTATION_PREFIX}NAME.${option}`;
  // `templateDefaults` gives an annotation to every template.
  if (known.length === 0) return '';
  if (inputs.includes(artifact) || outputs.includes(artifact)) {
    const kind = inputs.includes(artifact) ? 'an input' : 'an output';
    const options = inputs.includes(artifact) ? INPUT_OPTIONS : OUTPUT_OPTIONS;
    return `is for ${kind}, whose options are ${options.join(', ')}`;
  }
  const alike = known.filter((each) => each.endsWith(`.${option}`));
  const advice = alike.length > 0 ? `; ${suggestion(name, alike)}` : '';
  return `is for an artifact that the template doesn't have${advice}`;
}

function faultOfPrefix(annotation: string): string {
  const name = afterPrefix(annotation);
  const prefix = annotation.slice(0, annotation.length - name.length).toLowerCase();
  const isNear = distance(prefix, ANNOTATION_PREFIX) <= PREFIX_SLIPS;
  return isNear && isKnown(name) ? `is unknown; ${suggestion(name, [name])}` : '';
}

function afterPrefix(key: string): string {
  return key.slice(key.indexOf('/') + 1);
}

function isKnown(name: string): boolean {
  const dot = name.lastIndexOf('.');
  return dot > 0 ? isOption(name.slice(dot + 1)) : stepSettings().includes(name);
}

function isOption(name: string): boolean {
  return OUTPUT_OPTIONS.includes(name) || INPUT_OPTIONS.includes(name);
}

function stepSettings(): string[] {
  return SETTINGS.filter(({ scope }) => scope !== 'executor').map(({ name }) => name);
}

function optionsOf(artifacts: string[], options: string[]): string[] {
  return artifacts.flatMap((artifact) => options.map((option) => `${artifact}.${option}`));
}

function suggestion(name: string, known: string[]): string {
  let nearest = '';
  let least = Infinity;
  for (const each of known) {
    const slips = distance(name.toLowerCase(), each.toLowerCase());
    if (slips < least) nearest = each;
    least = Math.min(least, slips);
  }
  return `did you mean ${ANNOTATION_PREFIX}${nearest}?`;
}

/** Levenshtein's. The shim's compiler takes no package. */
function distance(typed: string, known: string): number {
  let above: number[] = [];
  for (let at = 0; at <= known.length; at++) above.push(at);
  for (let row = 0; row < typed.length; row++) {
    const costs = [row + 1];
    for (let at = 0; at < known.length; at++) {
      const swap = (above[at] ?? 0) + (typed.charAt(row) === known.charAt(at) ? 0 : 1);
      costs.push(Math.min(swap, (above[at + 1] ?? 0) + 1, (costs[at] ?? 0) + 1));
    }
    above = costs;
  }
  return above[known.length] ?? 0;
}
