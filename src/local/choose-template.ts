import { quote } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, isObject, isPresent, itemsOf, textOf } from '../base/json.ts';

export interface Chosen {
  template: Json;
  /** The workflow's spec and name. A bare template has neither. */
  spec: Json;
  workflowName: string;
}

const RUNNABLE = ['container', 'script', 'containerSet'];
const NEEDS_CLUSTER = ['steps', 'dag', 'resource', 'data', 'http', 'plugin', 'suspend'];
const KINDS = ['Workflow', 'WorkflowTemplate', 'ClusterWorkflowTemplate', 'CronWorkflow'];

/** The template named `name`, or else the first entrypoint, or else the only template. */
export function chooseTemplate(file: string, documents: Json[], name: string | undefined): Chosen {
  const candidates = documents.flatMap(templatesOf);
  if (candidates.length === 0) {
    const other = documents.map(kindOf).find((kind) => kind !== '' && !KINDS.includes(kind));
    const found = other === undefined ? '' : `, and found the kind ${quote(other)}`;
    throw new Error(
      `${file} holds no template: expected a Workflow, a WorkflowTemplate or a bare template${found}`,
    );
  }
  const entrypoint = candidates.map(({ spec }) => textOf(field(spec, 'entrypoint'))).find(Boolean);
  const wanted = name ?? entrypoint;
  const matches = candidates.filter(
    (candidate) => wanted === undefined || nameOf(candidate) === wanted,
  );
  const runnable = candidates.filter(isRunnable).map((candidate) => quote(nameOf(candidate)));
  const advice = runnable.length > 0 ? `; choose one with --template: ${runnable.join(', ')}` : '';

  const [chosen] = matches;
  if (chosen === undefined)
    throw new Error(`${file} has no template named ${quote(wanted ?? '')}${advice}`);
  if (wanted === undefined && matches.length > 1)
    throw new Error(`${file} has no entrypoint${advice}`);
  if (isRunnable(chosen)) return chosen;
  const kind = NEEDS_CLUSTER.find((key) => isPresent(field(chosen.template, key)));
  const fault = kind
    ? `is a ${kind} template, which needs a cluster`
    : 'has no container, script or containerSet';
  throw new Error(`template ${quote(nameOf(chosen))} ${fault}${advice}`);
}

function templatesOf(document: Json): Chosen[] {
  if (!isObject(document.value)) return [];
  const kind = kindOf(document);
  if (kind === '') {
    const isTemplate = [...RUNNABLE, ...NEEDS_CLUSTER].some((key) =>
      isPresent(field(document, key)),
    );
    return isTemplate
      ? [{ template: document, spec: field(document, 'spec'), workflowName: 'local' }]
      : [];
  }
  if (kind === 'List') return itemsOf(field(document, 'items')).flatMap(templatesOf);
  if (!KINDS.includes(kind)) return [];
  const outer = field(document, 'spec');
  const spec = kind === 'CronWorkflow' ? field(outer, 'workflowSpec') : outer;
  const metadata = field(document, 'metadata');
  const workflowName =
    textOf(field(metadata, 'name')) || `${textOf(field(metadata, 'generateName'))}local`;
  return itemsOf(field(spec, 'templates')).map((template) => ({ template, spec, workflowName }));
}

function kindOf(document: Json): string {
  return isObject(document.value) ? textOf(field(document, 'kind')) : '';
}

function nameOf({ template }: Chosen): string {
  return textOf(field(template, 'name'));
}

function isRunnable({ template }: Chosen): boolean {
  return RUNNABLE.some((key) => isPresent(field(template, key)));
}
