import {
  Random,
  recordedArrivals,
  type Arrival,
  type RecordedCall,
} from '@spillway/lease/simulator';
import { parse } from 'csv-parse/sync';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Bench } from '../../harness';

export const [WEB_LOG, LLM_LOG] = ['web-clients.csv', 'llm-tokens.csv'];

const folder = process.env.SPILLWAY_BENCH_TRACES;

export function hasLogs(bench: Bench): boolean {
  if (!folder) bench.skip('recorded traffic: set SPILLWAY_BENCH_TRACES (see docs/benchmarks.md)');
  return Boolean(folder);
}

/** The calls of a log, each sent to any instance. */
export function readLog(file: string, instances: number): Arrival[] {
  const rows = parse<RecordedCall>(readFileSync(join(folder!, file)), { columns: true });
  return recordedArrivals(rows, instances, new Random(1));
}
