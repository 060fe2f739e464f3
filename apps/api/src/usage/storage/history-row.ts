import { cappedCount } from '@spillway/contracts';
import { fromStoredText, toStoredText } from '../../platform';
import { markStated, unstatedOf } from '../statements/statement-entries';
import type { Cell } from './cell';
import { ALL_POLICIES, HOUR, KEYS, OTHER_KEY, SOURCES, TOTALS, type Sheet } from './layout';
import { notesToStore } from './notes';
import { hashOf } from './pages';
import * as t from './tally';

// Between a tally and a row of `usage_history`, whose columns docs/sql.md describes.

export interface RowId {
  sheet: Sheet;
  /** In seconds, as is `start`. */
  step: number;
  start: number;
  policy: string;
  key: string;
}

export interface HistoryRow extends RowId {
  label: string;
  tally: t.Tally;
}

export const PARTS = 256;
export const partOf = (key: string): number => hashOf(key) % PARTS;

export const SUBJECTS = { [TOTALS]: 'policy', [SOURCES]: 'instance', [KEYS]: 'key' } as const;

/** Each is null in place of 0, which takes no room. */
const RARE_SUMS: [name: string, column: number][] = [
  ...[...t.REASON_COLUMNS].map(([reason, column]): [string, number] => [
    `rejected_${reason.replace('-', '_')}`,
    column,
  ]),
  ['rejected_otherwise', t.REJECTED_OTHERWISE],
  ['rejected_elsewhere', t.REJECTED_ELSEWHERE],
  ['refused_tokens', t.REJECTED_TOKENS],
  ['elsewhere_tokens', t.ELSEWHERE_TOKENS],
  ['waited', t.WAITED],
  ['waited_us', t.WAITED_US],
  ['shadow_rejected', t.SHADOW_REJECTED],
  ['exhausted_seconds', t.EXHAUSTED_SECONDS],
  ['exhausted_minutes', t.EXHAUSTED_MINUTES],
  ['remote_decisions', t.REMOTE_DECISIONS],
  ['outage_decisions', t.OUTAGE_DECISIONS],
  ['recalls', t.RECALLS],
  ['evicted_keys', t.EVICTED_KEYS],
];

const TIMES: [name: string, column: number][] = [
  ['last_seen_at', t.LAST_SEEN],
  ['last_exhausted_at', t.LAST_EXHAUSTED],
];

/** `details` holds a tally's notes, its histograms' buckets and one count, under names of the same form. */
const BUCKET_NAMES = new Map([[t.NOT_FOR_TOKENS, JSON.stringify(['not-for-tokens'])]]);
for (let column = t.WAITS; column < t.SQUARED_EXCESS; column++) {
  const isWait = column < t.ROUND_TRIPS;
  const bucket = column - (isWait ? t.WAITS : t.ROUND_TRIPS);
  BUCKET_NAMES.set(column, JSON.stringify([isWait ? 'wait' : 'round-trip', bucket]));
}
const BUCKET_COLUMNS = new Map([...BUCKET_NAMES].map(([column, name]) => [name, column]));

export const ID_COLUMNS = ['key', 'policy', 'subject', 'hours', 'starts_at'];
export const FIGURE_COLUMNS = [
  ...['label', 'limited', 'admitted', 'admitted_tokens', 'rejected', 'exhausted'],
  ...['peak_used', 'capacity', 'details', 'in_statement', 'part'],
  ...[...RARE_SUMS, ...TIMES].map(([name]) => name),
];

/** What to select for `tallyOf`, in a query that groups rows. */
export const SUMS_OF_GROUP = [
  ...['admitted', 'admitted_tokens', ...RARE_SUMS.map(([name]) => name)].map(
    (name) => `sum(${name}::float8) AS ${name}`,
  ),
  ...TIMES.map(([name]) => `date_part('epoch', max(${name})) AS ${name}`),
  'bool_and(in_statement)::int AS in_statement',
  'max(peak_used) AS peak_used',
  'max(capacity)::float8 AS capacity',
  'json_agg(details) FILTER (WHERE details IS NOT NULL) AS details',
  // The latest row's. Times as text sort in order, and all have this length.
  `coalesce(substr(max(starts_at::text || label COLLATE "C") FILTER (WHERE label <> '' OR admitted + rejected > 0), 23), '') AS label`,
].join();

export type Sums = Record<string, number | null> & {
  label: string;
  details: Record<string, number>[] | null;
};

const toTime = (second: number): string => new Date(second * 1000).toISOString();

/** The packed sheet of totals has policies for keys. A row has its policy where all others do. */
export function idFieldsOf({ sheet, step, start, policy, key }: RowId): object {
  return {
    subject: SUBJECTS[sheet],
    hours: step / HOUR,
    starts_at: toTime(start),
    policy: sheet === TOTALS ? key : policy,
    key: sheet === TOTALS ? '' : toStoredText(key),
  };
}

export function namesOf(
  sheet: Sheet,
  stored: { policy: string; key: string },
): Pick<RowId, 'policy' | 'key'> {
  return sheet === TOTALS
    ? { policy: ALL_POLICIES, key: stored.policy }
    : { policy: stored.policy, key: fromStoredText(stored.key) };
}

export function fieldsOf(row: HistoryRow): object {
  const { tally, sheet, step, key } = row;
  const details = Object.fromEntries(notesToStore(tally.notes!));
  for (const [column, name] of BUCKET_NAMES) if (tally[column]) details[name] = tally[column];
  const fields: Record<string, unknown> = {
    ...idFieldsOf(row),
    part: partOf(key),
    label: toStoredText(row.label),
    limited: key === OTHER_KEY || t.limitedOf(tally) > 0,
    in_statement: sheet === KEYS && step === HOUR && !unstatedOf(tally),
    admitted: cappedCount(tally[t.ADMITTED]!),
    admitted_tokens: cappedCount(t.settledTokensOf(tally)),
    rejected: cappedCount(t.rejectedOf(tally)),
    exhausted: cappedCount(t.exhaustedOf(tally)),
    peak_used: tally[t.PEAK_USED]! / t.FULLY_USED,
    capacity: sheet === KEYS && tally[t.REPORTERS] ? tally[t.CAPACITY] : undefined,
    details: Object.keys(details).length > 0 ? details : undefined,
  };
  for (const [name, column] of RARE_SUMS)
    if (tally[column]) fields[name] = cappedCount(tally[column]);
  for (const [name, column] of TIMES) if (tally[column]) fields[name] = toTime(tally[column]);
  return fields;
}

export function tallyOf(sums: Sums): t.Tally {
  const tally = t.newNotedTally();
  const tokens = sums.admitted_tokens!;
  tally[t.ADMITTED] = sums.admitted!;
  tally[tokens < 0 ? t.REFUNDED_TOKENS : t.ADMITTED_TOKENS] = Math.abs(tokens);
  tally[t.PEAK_USED] = Math.round(sums.peak_used! * t.FULLY_USED);
  tally[t.CAPACITY] = sums.capacity ?? 0;
  tally[t.REPORTERS] = Number(sums.capacity !== null);
  for (const [name, column] of [...RARE_SUMS, ...TIMES]) tally[column] = sums[name] ?? 0;
  for (const details of sums.details ?? []) {
    for (const [name, count] of Object.entries(details)) {
      const column = BUCKET_COLUMNS.get(name);
      if (column === undefined) t.addNote(tally, name, count);
      else tally[column]! += count;
    }
  }
  return sums.in_statement ? markStated(tally) : tally;
}

export function cellOf(second: number, sums: Sums): Cell {
  const tally = tallyOf(sums);
  return {
    second,
    summed: true,
    exhausted: t.exhaustedOf(tally) > 0,
    empty: tally[t.LAST_SEEN] === 0,
    label: () => fromStoredText(sums.label),
    addTo: (total) => t.addTally(total, tally),
  };
}
