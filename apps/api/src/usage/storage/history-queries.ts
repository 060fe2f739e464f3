import { fromStoredText, toStoredText, type Sql } from '../../platform';
import type { Cell } from './cell';
import { cellOf, namesOf, SUBJECTS, SUMS_OF_GROUP, type Sums } from './history-row';
import { HOUR, KEYS, MINUTE, nowSecond, TOTALS, type Span } from './layout';
import type { Selection } from './pages.store';

// Queries that group and rank the rows of `usage_history`.

/** Rows are summed into slots of this length, counted from `from`. */
export interface Slots {
  from: number;
  seconds: number;
}

export interface KeyScore {
  policy: string;
  key: string;
  score: number;
}

/** Which keys to rank: those that match a regular expression, and some others. */
export interface KeyFilter {
  pattern: string | undefined;
  also: { policy: string; key: string }[];
}

export interface RankQuery {
  policies: readonly string[];
  spans: Span[];
  /** A row's score in SQL, and whether a key's is the largest of them or their sum. */
  score: { sql: string; peak?: boolean; limitedOnly?: boolean };
  /** What keys scored outside the table. They have passed the filter. */
  recent: KeyScore[];
  filter?: KeyFilter;
  after?: KeyScore;
  count: number;
}

/** Looking so many names up in an index is slower than passing over the rows of others. */
const MOST_LOOKUPS = 1000;
/** The driver parses all that arrives at once, and leases must not wait for that. */
const ROWS_PER_FETCH = 500;

/** Only an hour that has ended has rows. */
export function spansWithRows(spans: Span[]): Span[] {
  return spans.filter(({ step, minute }) => step >= HOUR && minute * MINUTE + HOUR <= nowSecond());
}

class Parameters {
  readonly values: unknown[] = [];

  add(value: unknown, type: string): string {
    return `$${this.values.push(value)}::${type}`;
  }
}

function selectedRows(selection: Selection, spans: Span[], parameters: Parameters): string {
  const runs: { step: number; from: number; to: number }[] = [];
  for (const { step, minute } of spans) {
    const [run, start] = [runs.at(-1), minute * MINUTE];
    if (run?.step === step && run.to === start) run.to += step;
    else runs.push({ step, from: start, to: start + step });
  }
  const isAmong = (column: string, names: readonly string[] | undefined): string => {
    if (!names) return 'true';
    const unindexed = names.length > MOST_LOOKUPS ? " || ''" : '';
    return `${column}${unindexed} = ANY(${parameters.add(names.map(toStoredText), 'text[]')})`;
  };
  const { sheet, policies, keys, limitedOnly } = selection;
  const names = sheet === TOTALS ? { policies: keys, keys: [''] } : { policies, keys };
  // Only a condition on `limited` as it stands lets the index by time be used.
  const isByKey =
    (names.keys?.length ?? Infinity) * (names.policies?.length ?? Infinity) <= MOST_LOOKUPS;
  const limited = `limited${isByKey ? '::int::bool' : ''} IN (${limitedOnly ? 'true' : 'false, true'})`;
  const list = (values: number[], type: string): string => parameters.add(values, `${type}[]`);
  return `unnest(${list(
    runs.map(({ step }) => step / HOUR),
    'smallint',
  )},
      ${list(
        runs.map(({ from }) => from),
        'float8',
      )}, ${list(
        runs.map(({ to }) => to),
        'float8',
      )}
    ) AS run(length, from_second, to_second), LATERAL (
    SELECT * FROM usage_history
    WHERE subject = '${SUBJECTS[sheet]}' AND hours = run.length AND ${limited}
      AND starts_at >= to_timestamp(run.from_second) AND starts_at < to_timestamp(run.to_second)
      AND ${isAmong('policy', names.policies)} AND ${isAmong('key', names.keys)}
    OFFSET 0) AS row`;
}

type Group = Sums & { start: number; policy: string; key: string };

/** One cell for each key and slot. Call it in a transaction. */
export async function readSums(
  sql: Sql,
  selection: Selection,
  spans: Span[],
  slots: Slots,
): Promise<Iterable<[cell: Cell, policy: string, key: string]>> {
  const parameters = new Parameters();
  const { sheet, together } = selection;
  const slot = `floor((date_part('epoch', starts_at) - ${slots.from}) / ${slots.seconds})`;
  await sql.query(
    `DECLARE sums NO SCROLL CURSOR FOR
     SELECT date_part('epoch', min(starts_at)) AS start, min(policy) AS policy, key, ${SUMS_OF_GROUP}
     FROM ${selectedRows(selection, spans, parameters)}
     GROUP BY ${slot}, ${together ? '' : 'policy, '}key`,
    parameters.values,
  );
  const groups: Group[] = [];
  for (let more = true; more;) {
    const some = await sql.query<Group>(`FETCH ${ROWS_PER_FETCH} FROM sums`);
    groups.push(...some);
    more = some.length === ROWS_PER_FETCH;
  }
  return (function* () {
    for (const group of groups) {
      const { policy, key } = namesOf(sheet, group);
      yield [cellOf(group.start, group), policy, key];
    }
  })();
}

/** The keys that score highest, and then from A to Z; and how many keys there are. */
export async function rankKeys(
  sql: Sql,
  { policies, spans, score, recent, filter, after, count }: RankQuery,
): Promise<{ first: KeyScore[]; total: number }> {
  const parameters = new Parameters();
  const text = (value: string): string => parameters.add(toStoredText(value), 'text');
  const texts = (values: string[]): string => parameters.add(values.map(toStoredText), 'text[]');
  const rows = selectedRows(
    { sheet: KEYS, policies, limitedOnly: score.limitedOnly },
    spans,
    parameters,
  );
  const matches = filter
    ? `(key ~ ${parameters.add(filter.pattern ?? null, 'text')}
        OR policy || ' ' || key = ANY(${texts(filter.also.map(({ policy, key }) => `${policy} ${key}`))}))`
    : 'true';
  const isLater = after
    ? `(-score, key, policy) > (${parameters.add(-after.score, 'float8')}, ${text(after.key)}, ${text(after.policy)})`
    : 'true';
  const [ranked] = await sql.query<{ total: number; first: KeyScore[] | null }>(
    `WITH scored AS MATERIALIZED (
       SELECT policy COLLATE "C", key COLLATE "C", ${score.peak ? 'max' : 'sum'}(score) AS score FROM (
         SELECT policy, key, (${score.sql})::float8 AS score FROM ${rows} WHERE key <> '' AND ${matches}
         UNION ALL
         SELECT * FROM unnest(${texts(recent.map(({ policy }) => policy))}, ${texts(recent.map(({ key }) => key))},
           ${parameters.add(
             recent.map((one) => one.score),
             'float8[]',
           )})
       ) AS parts WHERE ${score.limitedOnly ? 'score > 0' : 'true'} GROUP BY 1, 2)
     SELECT (SELECT count(*)::int FROM scored) AS total, (
       SELECT json_agg(page ORDER BY score DESC, key, policy) FROM (
         SELECT * FROM scored WHERE ${isLater} ORDER BY score DESC, key, policy LIMIT ${count}
       ) AS page) AS first`,
    parameters.values,
  );
  const first = (ranked!.first ?? []).map((one) => ({ ...one, key: fromStoredText(one.key) }));
  return { first, total: ranked!.total };
}
