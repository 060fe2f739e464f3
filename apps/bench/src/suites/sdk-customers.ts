import type { Bench } from '../harness';
import { race } from './limiters/race';

const PLAN = "takeNow, a customer's plan";
const NO_PLAN = 'takeNow, no such customer';

/**
 * What a customer's plan adds to a decision. Statements need every key of a `perCustomer` policy
 * counted, where another policy counts 25,000 admitted keys a second and folds the rest. So the
 * first ratio is the plan's cost, and the second includes that of the statements.
 */
export async function run(bench: Bench): Promise<void> {
  for (const keys of [1000, 20_000, 200_000]) {
    const setup = { keys, limit: 'admitting', order: 'shuffled' } as const;
    const { nanoseconds } = await race(bench, [PLAN, NO_PLAN, 'takeNow'], setup, keys);
    const measure = `${keys.toLocaleString('en')} keys`;
    bench.ratio(measure, 'ns', nanoseconds, { of: PLAN, to: NO_PLAN, atMost: 1.1 });
    bench.ratio(measure, 'ns', nanoseconds, { of: PLAN, to: 'takeNow', atMost: 1.1 });
  }
}
