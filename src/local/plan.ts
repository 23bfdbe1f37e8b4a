// The controller's part of a run: from the user's files to a template and a pod.
import { randomUUID } from 'node:crypto';
import { quote } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import type { Choice } from './choose-step.ts';
import { chooseStep } from './choose-step.ts';
import { readManifests } from './manifest-file.ts';
import { Objects } from './objects.ts';
import type { PodSpec } from './pod-spec.ts';
import { podSpecOf } from './pod-spec.ts';
import type { Given } from './tags/substitute.ts';
import { checkGiven, substitute } from './tags/substitute.ts';

export interface StepRequest extends Choice, Given {
  file: string;
  /** Files and folders with what the step refers to. */
  otherFiles: string[];
  secretsFolder: string | undefined;
  namespace: string | undefined;
}

export interface Plan {
  template: Json;
  pod: PodSpec;
  objects: Objects;
  warnings: string[];
}

export function planStep(request: StepRequest): Plan {
  const { file, namespace } = request;
  const manifests = readManifests(file);
  const objects = new Objects(manifests, request.otherFiles, request.secretsFolder);
  const chosen = chooseStep(file === '-' ? 'stdin' : file, manifests, objects, request);
  const identity = { uid: randomUUID(), namespace, startedAt: new Date() };
  const { template, scope } = substitute(chosen, request, identity, objects);
  const pod = podSpecOf(template, chosen.spec, scope, objects);
  const unused = checkGiven(chosen, request, scope);
  const warnings = unused.map((name) => `--set: the step doesn't use ${quote(name)}`);
  return { template, pod, objects, warnings };
}
