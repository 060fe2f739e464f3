import type { Bench } from '../harness';
import { measureStatements } from './usage/measure-statements';

export function run(bench: Bench): Promise<void> {
  return bench.full ? measureStatements(bench, 200_000, 28) : measureStatements(bench, 40_000, 3);
}
