// An output's digest and key, for the parameters that name the paths of `digest-to` and `key-to`.
// They are known only once it is stored, so no file is ever there.
import type { Template } from '../../pod/template.ts';
import type { Reported } from '../../taskresult/report.ts';
import type { Outcome } from './outcome.ts';

/** The template, with no path left to read for those parameters. */
export function withoutFacts(template: Template): Template {
  const paths = template.outputArtifacts.flatMap(({ options }) => [
    options.digestTo,
    options.keyTo,
  ]);
  const parameters = template.parameters.map((each) =>
    paths.includes(each.path) ? { ...each, path: '' } : each,
  );
  return { ...template, parameters };
}

/** `parameters` are the template's, in its order. An output that stored nothing gives the default, or an empty text. */
export function withFacts(
  parameters: Reported[],
  template: Template,
  outcomes: Outcome[],
): Reported[] {
  return parameters.map((reported, index) => {
    const { path = '', fallback } = template.parameters[index] ?? {};
    const artifact = template.outputArtifacts.find(
      ({ options }) => path !== '' && [options.digestTo, options.keyTo].includes(path),
    );
    if (artifact === undefined) return reported;
    const outcome = outcomes.find(({ plan }) => plan.name === artifact.name);
    if (outcome?.kind !== 'stored') {
      return { ...reported, value: fallback ?? (outcome?.kind === 'lost' ? undefined : '') };
    }
    const { place } = outcome.plan;
    const key = place.kind === 'store' ? place.location.key : place.kind === 'local' && place.key;
    return { ...reported, value: path === artifact.options.keyTo ? key : outcome.digest };
  });
}
