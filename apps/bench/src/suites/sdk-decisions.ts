import type { Bench } from '../harness';
import { race } from './limiters/race';

const TARGETED = ['takeNow', 'floor', 'limiter'] as const;
const COUNTERS = ['hitlimit', 'rate-limiter-flexible'] as const;

/** `takeNow` beside the floor and the in-memory peers, under ordinary limits. */
export async function run(bench: Bench): Promise<void> {
  for (const keys of [1000, 10_000, 100_000]) {
    for (const order of ['in turn', 'skewed'] as const) {
      for (const limit of ['60, and 30 a second', 'never reached'] as const) {
        const counters = keys === 10_000 ? COUNTERS : [];
        const names = [...TARGETED, ...counters];
        const { nanoseconds, admittedPercent } = await race(bench, names, { keys, limit, order });
        const measure = `${keys.toLocaleString('en')} keys, ${order}, ${limit}`;
        bench.ratio(measure, 'ns', nanoseconds, { of: 'takeNow', to: 'floor', atMost: 1.6 });
        bench.ratio(measure, 'ns', nanoseconds, { of: 'limiter', to: 'takeNow', atLeast: 1.2 });
        for (const of of counters) bench.ratio(measure, 'ns', nanoseconds, { of, to: 'takeNow' });
        if (limit !== 'never reached')
          bench.value(`${measure}: admitted`, '%', admittedPercent.takeNow);
      }
    }
  }
}
