import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { emptyDatabase } from '../../testing/databases';
import { Database } from './database';
import { unlessBackingUp, withLiveCopy } from './live-copy';

let dataDir: string;
let database: Database;

beforeAll(async () => {
  dataDir = (await emptyDatabase('embedded')).SPILLWAY_DATA_DIR!;
  database = await Database.embed(dataDir);
});
afterAll(() => database.close());

it('runs with the settings on which the repair of a copy relies', async () => {
  expect(
    await database.query(
      `SELECT current_setting('full_page_writes') AS pages, current_setting('wal_level') AS level`,
    ),
  ).toEqual([{ pages: 'on', level: 'replica' }]);
});

it('copies one consistent state of a database that is being written to', async () => {
  await database.query(
    `CREATE TABLE accounts (id int PRIMARY KEY, balance int, padding text);
     CREATE TABLE transfers (number serial);
     INSERT INTO accounts SELECT id, 0, repeat('x', 500) FROM generate_series(0, 4999) AS id`,
  );
  await database.query('CHECKPOINT');
  let committed = 0;
  const transfer = async () => {
    await database.sqlTransaction(async (sql) => {
      await sql.query('UPDATE accounts SET balance = balance - 1 WHERE id = $1', [committed % 99]);
      await sql.query('UPDATE accounts SET balance = balance + 1 WHERE id = 4999');
      await sql.query('INSERT INTO transfers DEFAULT VALUES');
    });
    committed++;
  };
  await transfer();

  let isCopying = true;
  const writing = (async () => {
    while (isCopying) await transfer();
  })();
  const committedBefore = committed;
  const checkpoint = vi.fn(async () => {});
  const [copied] = await withLiveCopy(dataDir, async (copyDir) => {
    isCopying = false;
    await unlessBackingUp(dataDir, checkpoint);
    const copy = await Database.embed(copyDir);
    return copy
      .query<{ total: number; received: number; transfers: number }>(
        `SELECT sum(balance)::int AS total, max(balance) AS received,
                (SELECT count(*)::int FROM transfers) AS transfers FROM accounts`,
      )
      .finally(() => copy.close());
  });
  await writing;

  expect(committed, 'writes went on meanwhile').toBeGreaterThan(committedBefore);
  expect(copied).toMatchObject({ total: 0, received: copied!.transfers });
  expect(copied!.transfers).toBeGreaterThanOrEqual(committedBefore);
  expect(checkpoint).not.toHaveBeenCalled();
  expect(existsSync(join(dataDir, 'backup-copy'))).toBe(false);
});

it('removes the copy that a killed backup left, at the next checkpoint', async () => {
  mkdirSync(join(dataDir, 'backup-copy/postgres'), { recursive: true });
  const checkpoint = vi.fn(async () => {});
  await unlessBackingUp(dataDir, checkpoint);
  expect(checkpoint).toHaveBeenCalledOnce();
  expect(existsSync(join(dataDir, 'backup-copy'))).toBe(false);
});
