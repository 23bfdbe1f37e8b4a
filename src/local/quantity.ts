import { quote } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { isPresent, scalarTextOf } from '../base/json.ts';

const QUANTITY = /^\+?((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)(?:(m)|([kMGTPE])|([KMGTPE])i)?$/;

/** One of Kubernetes' quantities, such as `512Mi` or `250m`. Undefined if it is absent. */
export function quantityOf(json: Json): number | undefined {
  if (!isPresent(json)) return undefined;
  const text = scalarTextOf(json);
  const [, digits, milli, decimal, binary] = QUANTITY.exec(text) ?? [];
  if (digits === undefined) {
    throw new Error(`${json.at}: ${quote(text)} is not a quantity such as 512Mi or 250m`);
  }
  const power = ' KMGTPE'.indexOf(decimal?.toUpperCase() ?? binary ?? ' ');
  return milli ? Number(digits) / 1000 : Number(digits) * (binary ? 1024 : 1000) ** power;
}
