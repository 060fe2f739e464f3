import { batchesOf, fromStoredText, toStoredText, visitAll, type Sql } from '../../platform';
import { columnsOf } from './bulk';
import type { Cell } from './cell';
import { cellOf, namesOf, partOf, PARTS, SUBJECTS, SUMS_OF_GROUP, type Sums } from './history-row';
import { HOUR, KEYS, MINUTE, nowSecond, TOTALS, type BlockSpan } from './layout';
import type { Selection } from './pages.store';

// Queries that group and rank the rows of `usage_history`.

/** Rows are summed into slots of this length, counted from `from`. */
export interface TimeSteps {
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
  spans: BlockSpan[];
  /** A row's score in SQL, and whether a key's is the largest of them or their sum. */
  score: { sql: string; peak?: boolean; limitedOnly?: boolean };
  /** What keys scored outside the table. They have passed the filter. */
  recent: KeyScore[];
  filter?: KeyFilter;
  after?: KeyScore;
  count: number;
}

/**
 * The embedded database has one connection, and a quota's decisions wait for it. So no statement
 * looks up many more names than this, or reads many more rows.
 */
const NAMES_PER_STATEMENT = 100;
const ROWS_PER_STATEMENT = 8000;
const READS_PER_ROW_SENT = 16;
/** Past this many keys times policies, passing over all their rows is quicker than looking each up. */
const MAX_LOOKUPS = 20_000;

/** Only an hour that has ended has rows. */
export function spansWithRows(spans: BlockSpan[]): BlockSpan[] {
  return spans.filter(({ step, minute }) => step >= HOUR && minute * MINUTE + HOUR <= nowSecond());
}

class Parameters {
  readonly values: unknown[] = [];

  add(value: unknown, type: string): string {
    return `$${this.values.push(value)}::${type}`;
  }
}

/** The rows that one statement reads. With `parts` they are found by time, and otherwise by key. */
interface Piece {
  policies: readonly string[] | undefined;
  keys: readonly string[] | undefined;
  parts?: { from: number; to: number };
}

/** Cuts a selection into pieces that share no key. `read` says how many keys a piece had. */
async function inPieces(
  { sheet, ...names }: Selection,
  spans: BlockSpan[],
  read: (piece: Piece) => Promise<number>,
): Promise<void> {
  const { policies, keys } = sheet === TOTALS ? { policies: names.keys, keys: [''] } : names;
  for (const some of policies ? batchesOf(policies, NAMES_PER_STATEMENT) : [undefined]) {
    if (some && keys && keys.length * policies!.length <= MAX_LOOKUPS) {
      for (const few of batchesOf(keys, Math.ceil(NAMES_PER_STATEMENT / some.length)))
        await read({ policies: some, keys: few });
      continue;
    }
    // The parts read so far tell how many the next statement can take.
    for (let [from, to, found] = [0, 1, 1]; from < PARTS;) {
      found += await read({ policies: some, keys, parts: { from, to } });
      const rowsPerPart = (found * spans.length) / to;
      [from, to] = [to, Math.min(PARTS, to + Math.ceil(ROWS_PER_STATEMENT / rowsPerPart))];
    }
  }
}

function rowsOf(
  { sheet, limitedOnly }: Selection,
  spans: BlockSpan[],
  { policies, keys, parts }: Piece,
  parameters: Parameters,
): string {
  const runs: { hours: number; from: number; to: number }[] = [];
  for (const { step, minute } of spans) {
    const [run, hours, from] = [runs.at(-1), step / HOUR, minute * MINUTE];
    if (!parts && run?.hours === hours && run.to === from) run.to += step;
    else runs.push({ hours, from, to: from + step });
  }
  const isAmong = (column: string, names: readonly string[] | undefined): string =>
    names ? `${column} = ANY(${parameters.add(names.map(toStoredText), 'text[]')})` : 'true';
  const limited = limitedOnly ? '(true)' : '(false, true)';
  // A column inside an expression cannot use its index, which leaves the planner the right one.
  const found = parts
    ? `limited IN ${limited} AND starts_at = to_timestamp(run.from_second)
       AND part >= ${parts.from} AND part < ${parts.to} AND ${isAmong("key || ''", keys)}`
    : `${isAmong('key', keys)} AND limited::int::bool IN ${limited}
       AND starts_at >= to_timestamp(run.from_second) AND starts_at < to_timestamp(run.to_second)`;
  const [hours, from, to] = columnsOf(runs, 'hours', 'from', 'to');
  return `unnest(${parameters.add(hours, 'smallint[]')}, ${parameters.add(from, 'float8[]')}, ${parameters.add(to, 'float8[]')})
    AS run(length, from_second, to_second), LATERAL (
      SELECT * FROM usage_history
      WHERE subject = '${SUBJECTS[sheet]}' AND hours = run.length AND ${isAmong('policy', policies)} AND ${found}
      OFFSET 0) AS row`;
}

type Group = Sums & { start: number; policy: string; key: string };

/** One cell for each key and slot. */
export async function readSums(
  sql: Sql,
  selection: Selection,
  spans: BlockSpan[],
  slots: TimeSteps,
): Promise<Iterable<[cell: Cell, policy: string, key: string]>> {
  const { sheet, together } = selection;
  const slot = `floor((date_part('epoch', starts_at) - ${slots.from}) / ${slots.seconds})`;
  const pieces: Group[][] = [];
  await inPieces(selection, spans, async (piece) => {
    const parameters = new Parameters();
    const groups = await sql.query<Group>(
      `SELECT date_part('epoch', min(starts_at)) AS start, min(policy) AS policy, key, ${SUMS_OF_GROUP}
       FROM ${rowsOf(selection, spans, piece, parameters)}
       GROUP BY ${slot}, ${together ? '' : 'policy, '}key`,
      parameters.values,
    );
    pieces.push(groups);
    // Each wide row that is sent costs about as much as several that are only read.
    return groups.length * Math.ceil(READS_PER_ROW_SENT / spans.length);
  });
  return (function* () {
    for (const group of pieces.flat()) {
      const { policy, key } = namesOf(sheet, group);
      yield [cellOf(group.start, group), policy, key];
    }
  })();
}

/**
 * The keys that score highest in each piece, among which are those that do overall; and how many
 * keys there are. Equals go by their bytes.
 */
export async function rankKeys(
  sql: Sql,
  { policies, spans, score, recent, filter, after, count }: RankQuery,
): Promise<{ leaders: KeyScore[]; total: number }> {
  const selection = { sheet: KEYS, policies, limitedOnly: score.limitedOnly } as const;
  const recentByPart = Array.from({ length: PARTS }, (): KeyScore[] => []);
  await visitAll(recent, (one) => recentByPart[partOf(one.key)]!.push(one));
  const leaders: KeyScore[] = [];
  let total = 0;
  await inPieces(selection, spans, async (piece) => {
    const inPiece = new Set(piece.policies);
    const added = recentByPart
      .slice(piece.parts!.from, piece.parts!.to)
      .flatMap((some) => some.filter(({ policy }) => inPiece.has(policy)));
    const parameters = new Parameters();
    const text = (value: string): string => parameters.add(toStoredText(value), 'text');
    const texts = (values: string[]): string => parameters.add(values.map(toStoredText), 'text[]');
    const matches = filter
      ? `key ~ ${parameters.add(filter.pattern ?? null, 'text')}
         OR policy || ' ' || key = ANY(${texts(filter.also.map(({ policy, key }) => `${policy} ${key}`))})`
      : 'true';
    const isLater = after
      ? `(-score, key, policy) > (${parameters.add(-after.score, 'float8')}, ${text(after.key)}, ${text(after.policy)})`
      : 'true';
    const [ranked] = await sql.query<{ read: number; total: number; first: KeyScore[] | null }>(
      `WITH every AS MATERIALIZED (
         SELECT policy COLLATE "C", key COLLATE "C", ${score.peak ? 'max' : 'sum'}(score) AS score, bool_or(is_recent) AS is_recent FROM (
           SELECT policy, key, (${score.sql})::float8 AS score, false AS is_recent
           FROM ${rowsOf(selection, spans, piece, parameters)} WHERE key <> ''
           UNION ALL
           SELECT *, true FROM unnest(${texts(added.map(({ policy }) => policy))}, ${texts(added.map(({ key }) => key))},
             ${parameters.add(
               added.map((one) => one.score),
               'float8[]',
             )})
         ) AS parts GROUP BY 1, 2),
       scored AS (
         SELECT policy, key, score FROM every WHERE (is_recent OR ${matches}) AND ${score.limitedOnly ? 'score > 0' : 'true'})
       SELECT (SELECT count(*)::int FROM every) AS read, (SELECT count(*)::int FROM scored) AS total, (
         SELECT json_agg(page) FROM (
           SELECT * FROM scored WHERE ${isLater} ORDER BY score DESC, key, policy LIMIT ${count}
         ) AS page) AS first`,
      parameters.values,
    );
    for (const one of ranked!.first ?? []) leaders.push({ ...one, key: fromStoredText(one.key) });
    total += ranked!.total;
    return ranked!.read;
  });
  return { leaders, total };
}

/** The order in which `rankKeys` takes equals. */
export function compareStored(a: string, b: string): number {
  return Buffer.compare(Buffer.from(toStoredText(a)), Buffer.from(toStoredText(b)));
}
