import { quote } from '../base/errors.ts';
import { jsonAt, textAt } from '../base/json-path.ts';
import type { Json } from '../base/json.ts';
import { field, isPresent, itemsOf } from '../base/json.ts';
import { merge } from '../base/merge.ts';
import { findNamed, nameOf, withFields } from './json.ts';
import { kindOf } from './manifest-file.ts';
import type { Objects } from './objects.ts';

export interface Workflow {
  manifest: Json;
  /** With that of its `workflowTemplateRef` merged in. A bare template has an empty one. */
  spec: Json;
}

/** A template to run, and how the workflow reaches it. */
export interface Chosen extends Workflow {
  template: Json;
  /** The tasks that lead to it, from the outermost, each with the steps or DAG template that has it. */
  calls: { caller: Json; task: Json }[];
}

export interface Choice {
  template?: string;
  /** With dots for a task within a task. */
  task?: string;
}

/** `siblings` are the templates that its tasks can name. */
interface Placed {
  template: Json;
  siblings: Json;
}

const RUNNABLE = ['container', 'script', 'containerSet'];
const NEEDS_CLUSTER = ['steps', 'dag', 'resource', 'data', 'http', 'plugin', 'suspend'];
const KINDS = ['Workflow', 'WorkflowTemplate', 'ClusterWorkflowTemplate', 'CronWorkflow'];

export function chooseStep(
  file: string,
  manifests: Json[],
  objects: Objects,
  choice: Choice,
): Chosen {
  const candidates = candidatesOf(manifests, objects);
  if (candidates.length === 0) {
    const other = manifests.map(kindOf).find((kind) => kind !== '' && !KINDS.includes(kind));
    const found = other === undefined ? '' : `, and found the kind ${quote(other)}`;
    throw new Error(
      `${file} holds no template: expected a Workflow, a WorkflowTemplate or a bare template${found}`,
    );
  }
  const runnable = candidates.map(({ template }) => template).filter(isRunnable);
  const advice = runnable.length > 0 ? `; choose one with --template: ${listOf(runnable)}` : '';
  const path = choice.task?.split('.') ?? [];
  const start = findStart(candidates, choice.template, path[0]);
  if (typeof start === 'string') throw new Error(`${file} ${start}${advice}`);

  const calls: Chosen['calls'] = [];
  let reached: Placed = { template: start.template, siblings: field(start.spec, 'templates') };
  for (const name of path) {
    const task = taskOf(reached.template, name);
    calls.push({ caller: reached.template, task });
    reached = follow(task, reached.siblings, objects);
  }
  const { template } = reached;
  if (isRunnable(template))
    return { ...start, calls, template: withDefaults(template, start.spec) };

  const kind = NEEDS_CLUSTER.find((key) => isPresent(field(template, key)));
  const fault = kind
    ? `is a ${kind} template, which needs a cluster`
    : 'has no container, script or containerSet';
  const tasks = tasksOf(template).map((task) => quote([...path, nameOf(task)].join('.')));
  const taskAdvice = tasks.length > 0 ? `; choose a task with --task: ${tasks.join(', ')}` : '';
  throw new Error(
    `template ${quote(nameOf(template))} ${fault}${path.length > 0 ? '' : advice}${taskAdvice}`,
  );
}

type Candidate = Workflow & { template: Json };

/** The template named, or else the first entrypoint, or else the only template. Text says why there is none. */
function findStart(
  all: Candidate[],
  name: string | undefined,
  task: string | undefined,
): Candidate | string {
  const holders = all.filter(({ template }) =>
    tasksOf(template).some((each) => nameOf(each) === task),
  );
  const entrypoint = all.map(({ spec }) => textAt(spec, 'entrypoint')).find(Boolean);
  const [holder] = holders;
  if (name === undefined && holder && holders.length === 1) return holder;
  const wanted = name ?? entrypoint;
  if (wanted === undefined) return all.length === 1 && all[0] ? all[0] : 'has no entrypoint';
  const named = all.find(({ template }) => nameOf(template) === wanted);
  return named ?? `has no template named ${quote(wanted)}`;
}

function candidatesOf(manifests: Json[], objects: Objects): Candidate[] {
  const referred = new Set<Json>();
  const all = manifests.flatMap((manifest): Candidate[] => {
    const kind = kindOf(manifest);
    if (
      kind === '' &&
      [...RUNNABLE, ...NEEDS_CLUSTER].some((key) => isPresent(field(manifest, key)))
    ) {
      const nothing = { value: undefined, at: manifest.at };
      return [{ manifest: nothing, spec: nothing, template: manifest }];
    }
    if (!KINDS.includes(kind)) return [];
    let spec = jsonAt(manifest, 'spec', ...(kind === 'CronWorkflow' ? ['workflowSpec'] : []));
    const reference = field(spec, 'workflowTemplateRef');
    if (isPresent(reference)) {
      const source = objects.workflowTemplate(reference);
      referred.add(source);
      const base = field(source, 'spec');
      spec = { at: base.at, value: merge(base.value, spec.value) };
    }
    return itemsOf(field(spec, 'templates')).map((template) => ({ manifest, spec, template }));
  });
  // Beside a WorkflowTemplate, the Workflow that submits it has the arguments.
  return all.filter(({ manifest }) => !referred.has(manifest));
}

function tasksOf(template: Json): Json[] {
  return [...itemsOf(field(template, 'steps')), jsonAt(template, 'dag', 'tasks')].flatMap(itemsOf);
}

function taskOf(template: Json, name: string): Json {
  const tasks = tasksOf(template);
  const task = tasks.find((each) => nameOf(each) === name);
  if (task) return task;
  const known = tasks.length > 0 ? `it has ${listOf(tasks)}` : 'it is neither steps nor a DAG';
  throw new Error(`template ${quote(nameOf(template))} has no task ${quote(name)}: ${known}`);
}

function follow(task: Json, own: Json, objects: Objects): Placed {
  const [inline, reference] = [field(task, 'inline'), field(task, 'templateRef')];
  if (isPresent(inline)) return { template: inline, siblings: own };
  const isElsewhere = isPresent(reference);
  const siblings = isElsewhere
    ? jsonAt(objects.workflowTemplate(reference), 'spec', 'templates')
    : own;
  const name = textAt(isElsewhere ? reference : task, 'template');
  const template = findNamed(siblings, name);
  if (template) return { template, siblings };
  throw new Error(`${siblings.at} has no ${quote(name)}, which task ${quote(nameOf(task))} names`);
}

/** Defaults for another type of template must not give this one a second type. */
function withDefaults(template: Json, spec: Json): Json {
  const otherTypes = [...RUNNABLE, ...NEEDS_CLUSTER].filter(
    (key) => !isPresent(field(template, key)),
  );
  const defaults = withFields(
    field(spec, 'templateDefaults'),
    Object.fromEntries(otherTypes.map((key) => [key, undefined])),
  );
  return { at: template.at, value: merge(defaults.value, template.value) };
}

function isRunnable(template: Json): boolean {
  return RUNNABLE.some((key) => isPresent(field(template, key)));
}

function listOf(named: Json[]): string {
  return named.map((each) => quote(nameOf(each))).join(', ');
}
