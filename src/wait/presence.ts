import type { Environment } from '../base/environment.ts';
import { showSign } from '../channel/life.ts';
import { stopPluginSidecars } from '../channel/plugin-sidecars.ts';
import { system } from '../osspecific/system.ts';
import type { Paths } from '../pod/paths.ts';
import { WAIT } from '../pod/template.ts';

/** Shows the other containers that `wait` lives. Disposal ends the plugins' sidecars, which serve only it. */
export function announceWait(paths: Paths, env: Environment): Disposable {
  showSign(paths, WAIT, system.signs);
  return { [Symbol.dispose]: () => stopPluginSidecars(paths, env) };
}
