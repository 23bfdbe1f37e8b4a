import { quote } from '../../base/errors.ts';
import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, scalarTextOf } from '../../base/json.ts';
import type { Chosen } from '../choose-step.ts';
import { findNamed, nameOf, withFields } from '../json.ts';
import type { Objects } from '../objects.ts';
import type { RunIdentity } from './defaults.ts';
import { defaultVariables } from './defaults.ts';
import { firstItem, isLoop, itemFields } from './item.ts';
import { declaredValue, parametersJson } from './parameters.ts';
import { Scope } from './scope.ts';

/** Tags in these mean something only to the controller, and so must not stop a local run. */
const CONTROLLER_FIELDS = [
  'metrics',
  'retryStrategy',
  'memoize',
  'synchronization',
  'nodeSelector',
  'affinity',
  'tolerations',
];

export interface Given {
  /** From `-p`. */
  parameters: Map<string, string>;
  /** From `--set`. */
  variables: Map<string, string>;
}

/** What a template is called with. */
interface Arguments {
  parameter: (name: string) => string | undefined;
  artifact: (name: string) => Json | undefined;
}

/** The template with its `{{...}}` filled in, as the controller would, and the variables that did it. */
export function substitute(
  chosen: Chosen,
  given: Given,
  identity: RunIdentity,
  objects: Objects,
): { template: Json; scope: Scope } {
  const overrides = [...itemFields(given.variables.get('item') ?? ''), ...given.variables];
  const isInput = ([name]: [string, string]): boolean => name.startsWith('inputs.');
  const global = new Scope()
    .setAll(defaultVariables(chosen, identity))
    .setAll(overrides.filter((entry) => !isInput(entry)));

  // A value of -p goes to the outermost parameter of its name, from where the workflow passes it on.
  const claimed = new Set<string>();
  const claim = (name: string): string | undefined =>
    claimed.size < claimed.add(name).size ? given.parameters.get(name) : undefined;
  const bind = (
    scope: Scope,
    prefix: string,
    list: Json,
    passed: (name: string) => string | undefined,
  ): void => {
    const parameters = itemsOf(list).map((declared) => {
      const name = nameOf(declared);
      const value = scope.trySet(`${prefix}.${name}`, () => {
        const found = passed(name) ?? declaredValue(declared, scope, objects);
        if (found !== undefined) return found;
        const kind = prefix.startsWith('inputs') ? 'input' : 'workflow';
        throw new Error(
          `${kind} parameter ${quote(name)} has no value: give it with -p ${name}=VALUE`,
        );
      });
      return { declared, value: value ?? '' };
    });
    scope.setAll([[prefix, parametersJson(parameters)]]);
  };

  const declared = jsonAt(chosen.spec, 'arguments');
  // One parameter's value may name another that comes after it.
  for (const each of itemsOf(field(declared, 'parameters'))) {
    const value = field(each, 'value');
    if (isPresent(value))
      global.trySet(`workflow.parameters.${nameOf(each)}`, () => scalarTextOf(value));
  }
  global.setAll(
    [...given.parameters].map(([name, value]) => [`workflow.parameters.${name}`, value]),
  );
  bind(global, 'workflow.parameters', field(declared, 'parameters'), (name) => {
    const value = claim(name);
    return given.variables.get(`workflow.parameters.${name}`) ?? value;
  });
  global.trySet('workflow.parameters.json', () => global.get('workflow.parameters'));

  let passed: Arguments = {
    parameter: (name) =>
      findNamed(field(declared, 'parameters'), name) && global.get(`workflow.parameters.${name}`),
    artifact: (name) => argumentArtifact(declared, name, global),
  };
  for (const { caller, task } of chosen.calls) {
    const [scope, outer] = [new Scope(global), passed];
    bind(
      scope,
      'inputs.parameters',
      jsonAt(caller, 'inputs', 'parameters'),
      (name) => claim(name) ?? outer.parameter(name),
    );
    if (isLoop(task) && !given.variables.has('item')) {
      scope.setAll(itemFields(scope.trySet('item', () => firstItem(task, scope)) ?? ''));
    }
    passed = taskArguments(
      task,
      scope,
      objects,
      (name) => outer.artifact(name) ?? argumentArtifact(field(caller, 'inputs'), name, scope),
    );
  }

  const scope = new Scope(global);
  const inputs = field(chosen.template, 'inputs');
  bind(scope, 'inputs.parameters', field(inputs, 'parameters'), (name) => {
    const value = claim(name);
    const variable = `inputs.parameters.${name}`;
    return given.variables.get(variable) ?? value ?? passed.parameter(name);
  });
  const parameters = itemsOf(field(inputs, 'parameters'))
    .map(nameOf)
    .map((name) => ({ name, value: scope.get(`inputs.parameters.${name}`) }));
  setPaths(scope, chosen.template);
  scope.setAll(overrides.filter(isInput));

  const artifacts = itemsOf(field(inputs, 'artifacts')).map((artifact) => {
    const argument = passed.artifact(nameOf(artifact));
    const own = scope.fillAll(artifact);
    const kept = ['name', 'path', 'mode', 'recurseMode'].map((key) => [key, field(own, key).value]);
    return (argument ? withFields(argument, Object.fromEntries(kept)) : own).value;
  });
  const dropped = Object.fromEntries(
    [...CONTROLLER_FIELDS, 'inputs'].map((key) => [key, undefined]),
  );
  const template = withFields(scope.fillAll(withFields(chosen.template, dropped)), {
    inputs: { parameters, artifacts },
  });
  return { template, scope };
}

/** Throws on a `-p` that nothing takes, and gives the names of `--set` that nothing uses. */
export function checkGiven(
  { spec, calls, template }: Chosen,
  given: Given,
  scope: Scope,
): string[] {
  const holders = [
    field(spec, 'arguments'),
    ...[...calls.map(({ caller }) => caller), template].map((each) => field(each, 'inputs')),
  ];
  const known = new Set(
    holders.flatMap((holder) => itemsOf(field(holder, 'parameters')).map(nameOf)),
  );
  for (const name of given.parameters.keys()) {
    if (known.has(name) || scope.wasUsed(`workflow.parameters.${name}`)) continue;
    const list = known.size > 0 ? `it has ${[...known].map(quote).join(', ')}` : 'it has none';
    throw new Error(`the step has no parameter ${quote(name)}; ${list}`);
  }
  const isUsed = (name: string): boolean =>
    scope.wasUsed(name) ||
    (name === 'item' &&
      itemFields(given.variables.get(name) ?? '').some(([key]) => scope.wasUsed(key)));
  return [...given.variables.keys()].filter((name) => !isUsed(name));
}

function taskArguments(
  task: Json,
  scope: Scope,
  objects: Objects,
  callerArtifact: Arguments['artifact'],
): Arguments {
  const holder = field(task, 'arguments');
  return {
    parameter(name) {
      const argument = findNamed(field(holder, 'parameters'), name);
      return argument && declaredValue(argument, scope, objects);
    },
    artifact(name) {
      const argument = findNamed(field(holder, 'artifacts'), name);
      const [, input] =
        /^\{\{\s*inputs\.artifacts\.([^\s}]+)/.exec(argument ? textAt(argument, 'from') : '') ?? [];
      return input === undefined ? argumentArtifact(holder, name, scope) : callerArtifact(input);
    },
  };
}

/** Undefined also for another task's output, which only `--artifact` can supply. */
function argumentArtifact(holder: Json, name: string, scope: Scope): Json | undefined {
  const artifact = findNamed(field(holder, 'artifacts'), name);
  if (!artifact || ['from', 'fromExpression'].some((key) => isPresent(field(artifact, key))))
    return undefined;
  return scope.fillAll(artifact);
}

function setPaths(scope: Scope, template: Json): void {
  for (const [side, list] of [
    ['inputs', 'artifacts'],
    ['outputs', 'artifacts'],
    ['outputs', 'parameters'],
  ] as const) {
    for (const entry of itemsOf(jsonAt(template, side, list))) {
      const path = textAt(list === 'parameters' ? field(entry, 'valueFrom') : entry, 'path');
      scope.trySet(`${side}.${list}.${nameOf(entry)}.path`, () => scope.fill(path));
    }
  }
}
