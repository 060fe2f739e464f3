import type { PartialLimit } from '@spillway/contracts';

// Overrides that set the same fields follow a change of their policy alike, unless a field is 0.
const AMOUNTS = [undefined, 0, 1];
const PERIODS = [undefined, '1s'];

/** One limit of each shape, to stand for all that have it. */
export const SHAPES: readonly PartialLimit[] = AMOUNTS.flatMap((capacity) =>
  AMOUNTS.flatMap((refill) => PERIODS.map((per) => ({ capacity, refill, per }))),
);

const kindOf = (amount: number | undefined): number =>
  amount === undefined ? 0 : amount === 0 ? 1 : 2;

/** Its index in `SHAPES`. */
export function shapeOf({ capacity, refill, per }: PartialLimit): number {
  return (kindOf(capacity) * AMOUNTS.length + kindOf(refill)) * PERIODS.length + (per ? 1 : 0);
}
