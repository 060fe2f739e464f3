import type { KeyUsage, Report, UsageFrame } from '@spillway/contracts';
import { randomUUID } from 'node:crypto';
import type { TestApi } from '../../testing/test-api';
import { UsageIntake } from '../intake/usage-intake';
import { Archiver } from '../storage/archiver';
import { unpack, type Packed } from '../storage/format';
import { Rollup } from '../storage/rollup';

export function row(
  key: string,
  admitted: number,
  exhausted = 0,
  more: Partial<KeyUsage> = {},
): KeyUsage {
  return {
    key,
    capacity: 10,
    lowest: exhausted > 0 ? 0 : 9,
    admitted,
    admittedTokens: admitted,
    rejected: { exhausted },
    rejectedTokens: exhausted,
    ...more,
  };
}

export function frame(
  policy: string,
  second: number,
  keys: KeyUsage[],
  more: Partial<UsageFrame> = {},
): UsageFrame {
  return { policy, atMs: second * 1000, keys, ...more };
}

export const thisSecond = () => Math.floor(Date.now() / 1000);

/** An instance whose clock reads UTC, so that a frame's second is the one at which it lands. */
export class Reporter {
  readonly id = randomUUID();
  readonly host = 'host-1';
  private seq = 0;

  constructor(
    private readonly api: TestApi,
    readonly service = 'checkout',
  ) {}

  next(frames: UsageFrame[]): Report {
    return { type: 'report', seq: ++this.seq, clockMs: Date.now(), frames };
  }

  deliver(report: Report, api = this.api) {
    return api.provider(UsageIntake).accept(this, report);
  }

  send(...frames: UsageFrame[]) {
    return this.deliver(this.next(frames));
  }
}

let policies = 0;

export async function newPolicy(api: TestApi, fields: object = {}) {
  const name = `policy-${++policies}`;
  await api.put(`/policies/${name}`, {
    capacity: 10,
    ...(!('resets' in fields) && { refill: 5 }),
    ...fields,
  });
  return name;
}

/** The answers must be the same while usage is in the journal, in packed blocks, and in the history table. */
export async function beforeAndAfterRollup(api: TestApi, check: () => Promise<void>) {
  await check();
  await api.provider(Rollup).drain();
  await check();
  await api.provider(Archiver).drain();
  await check();
}

/** Stores all that has been reported where it will stay. */
export async function settle(api: TestApi) {
  await api.provider(Rollup).drain();
  await api.provider(Archiver).drain();
}

/** Whether this ASCII text is anywhere in stored usage. */
export async function isStored(api: TestApi, text: string) {
  const packed = await api.database.query<Packed>(
    'SELECT format, data FROM usage_pages UNION ALL SELECT format, data FROM usage_journal UNION ALL SELECT format, data FROM statement_journal',
  );
  const rows = await api.database.query(
    `SELECT FROM usage_history AS row WHERE strpos(row::text, $1) > 0
     UNION ALL SELECT FROM statements WHERE strpos(key, $1) > 0 LIMIT 1`,
    [text],
  );
  return rows.length > 0 || packed.some((one) => unpack(one).includes(text));
}
