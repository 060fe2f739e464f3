import { PGlite } from '@electric-sql/pglite';
import pg from 'pg';
import { keyOf, numbersFrom, OVER_ITS_LIMIT_EVERY } from './reporting-instance';

// Usage as ordinary rows, at their best: nine columns where the server keeps 75, two indexes, no
// reports to parse, and on the embedded database no waiting for the disk.

let database: { query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }> };

export async function prepare(where: { url: string } | { folder: string }): Promise<void> {
  database =
    'url' in where
      ? new pg.Pool({ connectionString: where.url, max: 1, idleTimeoutMillis: 0 })
      : await PGlite.create(where.folder);
  await database.query(`CREATE TABLE plain (
    policy text COLLATE "C", second int, key text COLLATE "C", admitted int, admitted_tokens int,
    rejected int, lowest int, first_ms smallint, last_ms smallint, PRIMARY KEY (policy, key, second))`);
  await database.query('CREATE INDEX ON plain (policy, second)');
}

/** One statement a second. Returns how long they all took. */
export async function insertMs(seconds: number[], keyCount: number): Promise<number> {
  const customers = numbersFrom(0, keyCount);
  const keys = customers.map(keyOf);
  const rejected = customers.map((customer) => (customer % OVER_ITS_LIMIT_EVERY === 0 ? 15 : 0));
  const startMs = performance.now();
  for (const second of seconds) {
    await database.query(
      `INSERT INTO plain SELECT 'reported', $1, key, 3, 3, rejected, 37, 120, 870
       FROM unnest($2::text[], $3::int[]) AS row(key, rejected)`,
      [second, keys, rejected],
    );
  }
  const tookMs = performance.now() - startMs;
  await database.query('VACUUM ANALYZE plain');
  return tookMs;
}

export async function diskBytes(): Promise<number> {
  const { rows } = await database.query(`SELECT pg_total_relation_size('plain')::float8 AS bytes`);
  return (rows[0] as { bytes: number }).bytes;
}

const IN_RANGE = `policy = 'reported' AND second >= $1`;
const QUERIES = {
  'top keys': `SELECT key, sum(rejected) FROM plain WHERE ${IN_RANGE} AND rejected > 0
               GROUP BY key ORDER BY 2 DESC LIMIT 20`,
  'busiest keys': `SELECT key, sum(admitted + rejected) FROM plain WHERE ${IN_RANGE}
                   GROUP BY key ORDER BY 2 DESC LIMIT 20`,
  'one key': `SELECT * FROM plain WHERE ${IN_RANGE} AND key = '${keyOf(0)}'`,
};
export type QueryName = keyof typeof QUERIES;

export async function queryMs(name: QueryName, fromSecond: number): Promise<number> {
  const startMs = performance.now();
  await database.query(QUERIES[name], [fromSecond]);
  return performance.now() - startMs;
}
