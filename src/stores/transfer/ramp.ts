// How many connections one object gets. The speed is measured in windows. After a window that was
// spent waiting for the store, more connections are tried, and they stay if the speed has risen.
// If it hasn't they go again, and the next trial waits twice as long as the last did.

/** So many never do harm, so they needn't prove their worth. */
export const USUAL_CONNECTIONS = 8;
export const MOST_CONNECTIONS = 64;
const WINDOW_MS = 100;
/** The share of a window that must have been spent waiting. */
const STARVED = 0.4;
const LEAST_GAIN = 1.2;
/** In bytes a millisecond. A connection this slow is far from filling any node's link. */
const SLOW = 16_000;
const FIRST_REST_WINDOWS = 4;

export interface RampSettings {
  first: number;
  most: number;
  /** A window lasts until each connection may have been counted with so many bytes. */
  grain: number;
  /** Whether bytes are counted as they move. New connections then get a window to start in. */
  isLive: boolean;
}

export interface Clock {
  now: () => number;
  /** Stands still while we work: more connections don't make decrypting any quicker. */
  idle: () => number;
}

const EVENT_LOOP: Clock = {
  now: () => performance.now(),
  idle: () => performance.nodeTiming.idleTime,
};

export class Ramp {
  /** How many requests may be under way. */
  width: number;
  running = 0;
  private readonly settings: RampSettings;
  private readonly clock: Clock;
  private window: { start: number; bytes: number; waited: number };
  private idleSeen: number;
  private pauses = 0;
  /** What held before the connections that are on trial. */
  private before: { width: number; rate: number } | undefined;
  private skippedWindows = 0;
  private restWindows = FIRST_REST_WINDOWS;
  private wake: (() => void) | undefined;

  constructor(settings: RampSettings, clock = EVENT_LOOP) {
    this.settings = settings;
    this.clock = clock;
    this.width = Math.min(settings.first, settings.most);
    this.window = { start: clock.now(), bytes: 0, waited: 0 };
    this.idleSeen = clock.idle();
  }

  /** A request is under way until disposal. */
  enter(): Disposable {
    this.running++;
    return {
      [Symbol.dispose]: () => {
        this.running--;
        this.wake?.();
      },
    };
  }

  /** For one caller. Resolves when a request has ended, or the width has grown. */
  changed(): Promise<void> {
    return new Promise((resolve) => (this.wake = resolve));
  }

  /** Until `resume`, what we wait for is not the store but the bytes' maker or taker. */
  pause(): void {
    this.addWait();
    this.pauses++;
  }

  resume(): void {
    this.addWait();
    this.pauses--;
  }

  /** Ends a pause for as long as `wait` lasts. */
  waitFor<T>(wait: Promise<T>): Promise<T> {
    this.resume();
    return wait.finally(() => this.pause());
  }

  count(bytes: number): void {
    const { window, width, clock } = this;
    window.bytes += bytes;
    const ms = clock.now() - window.start;
    if (ms < WINDOW_MS) return;
    if (width >= USUAL_CONNECTIONS && window.bytes < width * this.settings.grain) return;
    this.addWait();
    this.window = { start: clock.now(), bytes: 0, waited: 0 };
    if (this.skippedWindows > 0) this.skippedWindows--;
    else this.judge(window.bytes / ms, window.waited / ms > STARVED);
  }

  private judge(rate: number, isStarved: boolean): void {
    const { width, before } = this;
    const { most, isLive } = this.settings;
    this.before = undefined;
    if (before && rate < before.rate * LEAST_GAIN) {
      this.width = before.width;
      this.skippedWindows = this.restWindows;
      this.restWindows *= 2;
    } else if (isStarved && width < most) {
      const isUsual = width < USUAL_CONNECTIONS;
      if (!isUsual) this.before = { width, rate };
      // Without a live count, a window on a slow link lasts seconds.
      const factor = rate / width < SLOW ? (isLive ? 4 : 8) : 2;
      const wanted = isUsual ? USUAL_CONNECTIONS : width * factor;
      this.width = Math.min(wanted, most);
      this.skippedWindows = isLive ? 1 : 0;
      this.wake?.();
    }
  }

  private addWait(): void {
    const idle = this.clock.idle();
    if (this.pauses === 0) this.window.waited += idle - this.idleSeen;
    this.idleSeen = idle;
  }
}
