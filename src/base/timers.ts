/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function timerDelay(ms: number): number {
  return Math.min(Math.max(Math.ceil(ms), 0), LONGEST_TIMER_MS);
}

export function every(ms: number, action: () => void): Disposable {
  const timer = setInterval(action, timerDelay(ms));
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/** Like AbortSignal.timeout, but it takes any length of time and isn't collected while it counts. */
export function countdown(ms: number): Disposable & { signal: AbortSignal } {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), timerDelay(ms));
  return { signal: controller.signal, [Symbol.dispose]: () => clearTimeout(timer) };
}
