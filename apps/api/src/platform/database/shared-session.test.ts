import { tempFolder } from '@spillway/testbed';
import { appendFileSync, cpSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { useTestApi } from '../../testing';
import { Settings } from '../settings';
import { Database } from './database';
import type { Sql } from './sql';

describe('an urgent statement on the embedded database', () => {
  const api = useTestApi('embedded');
  beforeAll(async () => {
    await api.database.query(
      'CREATE TABLE urgent (id int PRIMARY KEY); CREATE TABLE slow (id int)',
    );
    await api.put('/policies/credits', { capacity: 10, resets: 'month' });
  });

  const add = (id: number) =>
    api.database.urgent.query('INSERT INTO urgent VALUES ($1) ON CONFLICT DO NOTHING', [id]);
  const has = async (table: string, id: number, sql: Sql = api.database) =>
    (await sql.query(`SELECT FROM ${table} WHERE id = $1`, [id])).length === 1;
  const insideTransaction = (id: number, work: (sql: Sql) => Promise<unknown>) =>
    api.database.sqlTransaction(async (sql) => {
      await sql.query('INSERT INTO slow VALUES ($1)', [id]);
      await work(sql);
    });

  it('grants a quota while a transaction is open, and keeps the grant when that rolls back', async () => {
    const take = (cost: number) => api.post('/check', { policy: 'credits', key: 'acme', cost });
    await take(1);
    const failing = insideTransaction(1, async () => {
      expect(await take(6)).toMatchObject({ allowed: true, remaining: 3 });
      throw new Error('rolled back');
    });
    await expect(failing).rejects.toThrow('rolled back');
    expect(await has('slow', 1)).toBe(false);
    expect(await api.database.query('SELECT spent::int FROM quota_balances')).toEqual([
      { spent: 7 },
    ]);
  });

  it('is kept when the transaction commits, or its connection dies', async () => {
    await insideTransaction(2, () => add(2));
    const client = await api.database.pool.connect();
    await client.query('BEGIN');
    await client.query('INSERT INTO slow VALUES (3)');
    await add(3);
    client.release(true);
    expect([await has('urgent', 2), await has('slow', 2)]).toEqual([true, true]);
    expect([await has('urgent', 3), await has('slow', 3)]).toEqual([true, false]);
  });

  it('waits for a transaction that it cannot join, and harms none by failing', async () => {
    const waiting: Promise<unknown>[] = [];
    await api.database.sqlTransaction(async (sql) => {
      waiting.push(add(4));
      await sql.query('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY');
      expect(await has('urgent', 4, sql)).toBe(false);
    });
    await Promise.all(waiting);
    await insideTransaction(5, async (sql) => {
      const failing = api.database.urgent.query('SELECT 1 / $1::int', [0]);
      waiting.push(expect(failing).rejects.toThrow('division by zero'));
      for (let turn = 0; turn < 3; turn++) await sql.query('SELECT 1');
    });
    await Promise.all(waiting);
    expect([await has('urgent', 4), await has('slow', 5)]).toEqual([true, true]);
  });

  it('survives a crash before the transaction ends', async () => {
    const crashed = tempFolder('crashed');
    await insideTransaction(6, async () => {
      await add(6);
      cpSync(api.environment.SPILLWAY_DATA_DIR!, crashed, { recursive: true });
    });
    appendFileSync(join(crashed, 'urgent.redo'), '["torn');
    const reopened = await Database.open(new Settings({ SPILLWAY_DATA_DIR: crashed }));
    const found = [await has('urgent', 6, reopened), await has('slow', 6, reopened)];
    await reopened.close();
    expect(found).toEqual([true, false]);
  });
});
