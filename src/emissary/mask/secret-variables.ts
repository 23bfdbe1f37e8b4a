// Tells which of a container's variables hold secrets. The emissary has no access to the API, so it
// goes by the template. That lacks what the controller, a workflow's `podSpecPatch` or a webhook adds.
import { existsSync } from 'node:fs';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, textOf } from '../../base/json.ts';
import { containerSpec } from '../../pod/container.ts';
import type { Template } from '../../pod/template.ts';
import { judge } from '../../tree/selection.ts';

// The variables of Argo, Kubernetes and images, which an `envFrom` didn't bring.
const PLAIN_NAMES = ['HOME', 'HOSTNAME', 'LANG', 'LANGUAGE', 'PWD', 'SHELL', 'TERM', 'TZ'];
const PLAIN_STARTS = ['ARGO_', 'ARGOEXEC_', 'KUBERNETES_', 'LC_', 'TRACEPARENT'];
const PLAIN_ENDS = ['PATH', '_HOME', '_VERSION', '_SERVICE_HOST', '_PORT'];
/** Argo's documentation has users keep this one in a Secret. */
const ARGO_TOKEN = 'ARGO_TOKEN';

/** How people name credentials. */
const CREDENTIAL_NAMES = (
  '*TOKEN *SECRET *PASSWORD *PASSWD *PASSPHRASE *_PASS *_PWD *_KEY *APIKEY *_KEY_ID *CREDENTIAL ' +
  '*CREDENTIALS *_AUTH *_PAT *_DSN *CONNECTION_STRING *WEBHOOK *WEBHOOK_URL *SECRET_KEY_* *_TOKEN_[0-9]'
).split(' ');

export function secretVariables(
  template: Template,
  container: string,
  variables: Map<string, string>,
): string[] {
  const spec = containerSpec(template, container);
  const patch = textOf(field(template.json, 'podSpecPatch'));
  const secrets: string[] = [];
  for (const [name, value] of variables) {
    const entries = itemsOf(field(spec, 'env')).filter(
      (entry) => textOf(field(entry, 'name')) === name,
    );
    const isDeclared = entries.length > 0;
    const isSecret = isDeclared
      ? entries.some((entry) => isPresent(field(field(entry, 'valueFrom'), 'secretKeyRef')))
      : mayBeOfWholeSecret(name, spec) || isNamedAsCredential(name, value);
    if (isSecret || isPatchedIn(name, value, patch, isDeclared)) secrets.push(value);
    else if (!isDeclared && !isPlain(name)) secrets.push(passwordInUrl(value));
  }
  return secrets;
}

export function variablesNamed(globs: string[], variables: Map<string, string>): string[] {
  const values: string[] = [];
  for (const [name, value] of variables) if (matches(globs, name)) values.push(value);
  return values;
}

function matches(globs: string[], name: string): boolean {
  const include = globs.map((glob) => glob.toUpperCase());
  return globs.length > 0 && judge({ include, exclude: [] }, name.toUpperCase()) === 'yes';
}

/** Nothing names the keys of a whole Secret, so any variable that could be one counts. */
function mayBeOfWholeSecret(name: string, spec: Json): boolean {
  return itemsOf(field(spec, 'envFrom'))
    .filter((source) => isPresent(field(source, 'secretRef')))
    .map((source) => textOf(field(source, 'prefix')))
    .some((prefix) => (prefix === '' ? !isPlain(name) : name.startsWith(prefix)));
}

function isNamedAsCredential(name: string, value: string): boolean {
  const isSwitch = ['true', 'false', 'none'].includes(value.toLowerCase());
  return (
    matches(CREDENTIAL_NAMES, name) && !isSwitch && !(value.includes('/') && existsSync(value))
  );
}

/** The patch is YAML or JSON. In either, a variable from a Secret has its name there, and not its value. */
function isPatchedIn(name: string, value: string, patch: string, isDeclared: boolean): boolean {
  if (patch.includes(value)) return false;
  if (patch.includes('secretRef') && !isDeclared && !isPlain(name)) return true;
  const isNamed = ['"', "'", ' '].some((before) =>
    ['"', "'", ' ', ',', '}', '\n', '\r'].some((after) =>
      `${patch}\n`.includes(before + name + after),
    ),
  );
  return patch.includes('secretKeyRef') && isNamed;
}

/** Empty unless the value is like `postgres://user:password@host`. */
function passwordInUrl(value: string): string {
  const scheme = value.indexOf('://');
  const authority = scheme < 0 ? '' : (value.slice(scheme + 3).split('/')[0] ?? '');
  const user = authority.slice(0, Math.max(authority.lastIndexOf('@'), 0));
  return user.includes(':') ? user.slice(user.indexOf(':') + 1) : '';
}

function isPlain(name: string): boolean {
  if (name === ARGO_TOKEN) return false;
  return (
    PLAIN_NAMES.includes(name) ||
    PLAIN_STARTS.some((start) => name.startsWith(start)) ||
    PLAIN_ENDS.some((end) => name.endsWith(end)) ||
    name.includes('_PORT_')
  );
}
