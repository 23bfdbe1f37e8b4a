/** Shares out a fixed amount, such as of tasks or of bytes, in the order of asking. Disposal gives a share back. */
export class Limiter {
  private free: number;
  private readonly waiting: { cost: number; grant: () => void }[] = [];

  constructor(capacity: number) {
    this.free = capacity;
  }

  /** `cost` must not be above the capacity. */
  async take(cost = 1): Promise<Disposable> {
    const share = this.tryTake(cost);
    if (share) return share;
    await new Promise<void>((grant) => this.waiting.push({ cost, grant }));
    return this.shareOf(cost);
  }

  tryTake(cost = 1): Disposable | undefined {
    return this.waiting.length === 0 && cost <= this.free ? this.overdraw(cost) : undefined;
  }

  /** For what is in use already. Others wait the longer for it. */
  overdraw(cost: number): Disposable {
    this.free -= cost;
    return this.shareOf(cost);
  }

  private shareOf(cost: number): Disposable {
    const share = new DisposableStack();
    share.defer(() => {
      this.free += cost;
      for (let next; (next = this.waiting[0]) && next.cost <= this.free;) {
        this.free -= next.cost;
        this.waiting.shift();
        next.grant();
      }
    });
    return share;
  }
}
