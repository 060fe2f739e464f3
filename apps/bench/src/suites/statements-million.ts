import { STATEMENT_KEYS_PER_DAY } from '@spillway/contracts';
import type { Bench } from '../harness';
import { measureStatements } from './usage/measure-statements';

/** One day at the cap. */
export function run(bench: Bench): Promise<void> {
  return measureStatements(bench, STATEMENT_KEYS_PER_DAY, 1);
}
