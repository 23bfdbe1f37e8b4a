import type { Driver } from '../driver.ts';
import type { StoreContext, StoreSettings } from '../store.ts';
import type { Budget } from './budget.ts';

/** What the engine moves bytes with. */
export interface Transfer {
  driver: Driver;
  context: StoreContext & { settings: StoreSettings };
  budget: Budget;
}
