import { exitCodeOf, ExitError } from '../../pod/exit-codes.ts';
import type { Paths } from '../../pod/paths.ts';
import type { Features } from '../../pod/settings.ts';
import type { Template } from '../../pod/template.ts';
import { patternsOf } from './forms.ts';
import { masked } from './mask.ts';
import type { Patterns } from './patterns.ts';
import { secretFiles } from './secret-files.ts';
import { secretVariables, variablesNamed } from './secret-variables.ts';

export interface SecretsPlace {
  template: Template;
  features: Features;
  container: string;
  paths: Paths;
  variables: () => Map<string, string>;
}

/** A container's secrets. The log is masked if that is asked for, and our own messages always. */
export class Secrets {
  readonly masksAll: boolean;
  private readonly place: SecretsPlace;

  constructor(place: SecretsPlace) {
    this.place = place;
    this.masksAll = place.features.maskSecrets;
  }

  /** Undefined if there is nothing to mask. Throws if there is too much. */
  forLog(): Patterns | undefined {
    const { maskSecrets, maskVariables } = this.place.features;
    if (maskSecrets) return this.forMessage();
    return maskVariables.length === 0 ? undefined : patternsOf(this.named());
  }

  /** The same, for all that can be found. */
  forMessage(): Patterns | undefined {
    return patternsOf(this.inVariables().concat(this.inFiles()));
  }

  /** An error may quote the command, into which the kubelet has put the values of variables. */
  maskedError(error: Error): Error {
    const patterns = patternsOf(this.inVariables());
    const message = patterns === undefined ? error.message : masked(patterns, error.message);
    return new ExitError(message, exitCodeOf(error));
  }

  private named(): Buffer[] {
    const values = variablesNamed(this.place.features.maskVariables, this.place.variables());
    return values.map((value): Buffer => Buffer.from(value));
  }

  private inVariables(): Buffer[] {
    const { template, container, variables } = this.place;
    const values = secretVariables(template, container, variables());
    return values.map((value): Buffer => Buffer.from(value)).concat(this.named());
  }

  private inFiles(): Buffer[] {
    return secretFiles(this.place.template, this.place.container, this.place.paths);
  }
}
