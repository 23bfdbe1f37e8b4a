import type { Driver } from '../driver.ts';
import type { StoreContext } from '../store.ts';
import type { Budget } from './budget.ts';

/** What the engine moves bytes with. */
export interface Transfer {
  driver: Driver;
  context: StoreContext;
  budget: Budget;
}
