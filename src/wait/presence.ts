import type { Environment } from '../base/environment.ts';
import { every } from '../base/timers.ts';
import { beat, BEAT_EVERY_MS } from '../channel/heartbeat.ts';
import { showSign } from '../channel/life.ts';
import { stopPluginSidecars } from '../channel/plugin-sidecars.ts';
import { system } from '../osspecific/system.ts';
import type { Paths } from '../pod/paths.ts';
import { WAIT } from '../pod/template.ts';

/** Lets the other containers see our death at once. Disposal ends the plugins' sidecars, which serve only it. */
export function announceWait(paths: Paths, env: Environment): Disposable {
  showSign(paths, WAIT, system.signs);
  return { [Symbol.dispose]: () => stopPluginSidecars(paths, env) };
}

export function keepBeating(paths: Paths): Disposable {
  let count = 1;
  beat(paths, count);
  return every(BEAT_EVERY_MS, () => beat(paths, ++count));
}
