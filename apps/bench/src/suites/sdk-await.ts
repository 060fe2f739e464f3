import type { Bench } from '../harness';
import { race } from './limiters/race';

/** `await take` beside the peers whose stores are asynchronous, at 10,000 keys. */
export async function run(bench: Bench): Promise<void> {
  for (const limit of ['60, and 30 a second', 'never reached'] as const) {
    const { nanoseconds } = await race(
      bench,
      ['await take', 'awaited floor', 'express-rate-limit', 'rate-limiter-flexible'],
      { keys: 10_000, limit, order: 'skewed' },
    );
    const measure = `10,000 keys, skewed, ${limit}`;
    bench.ratio(measure, 'ns', nanoseconds, { of: 'express-rate-limit', to: 'await take' });
    bench.ratio(measure, 'ns', nanoseconds, { of: 'await take', to: 'awaited floor', atMost: 1.6 });
    bench.ratio(measure, 'ns', nanoseconds, { of: 'rate-limiter-flexible', to: 'await take' });
  }
}
