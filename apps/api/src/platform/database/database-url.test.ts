import { canRun, query, startPostgres, type PostgresServer } from '@spillway/testbed';
import { userInfo } from 'node:os';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Settings } from '../settings';
import { Database } from './database';
import { optionsIn } from './database-url';

it.each([
  ['postgres://ada:p%40ss%2F@db:6543/shop', { user: 'ada', password: 'p@ss/', port: '6543' }],
  ['postgres://ada:a#b?c:d@e%@db/shop', { password: 'a#b?c:d@e%', host: 'db', dbname: 'shop' }],
  ['postgres://ada@server:pw@db/shop', { user: 'ada@server', password: 'pw', host: 'db' }],
  ['postgres://[::1]:6543/my%20shop', { host: '::1', port: '6543', dbname: 'my shop' }],
  ['postgres://db/shop?password=a+b&host=other', { password: 'a+b', host: 'other' }],
  ['postgres://ada:pw@/shop?host=/cloudsql/p:r:i', { password: 'pw', host: '/cloudsql/p:r:i' }],
])('reads %s', (url, options) => {
  expect(Object.fromEntries(optionsIn(url))).toMatchObject(options);
});

describe.runIf(canRun('Database sockets', 'postgres'))('A URL that names a socket', () => {
  let postgres: PostgresServer;
  beforeAll(async () => {
    postgres = await startPostgres();
    await query(postgres.url, `CREATE ROLE ada LOGIN; CREATE ROLE "${userInfo().username}" LOGIN`);
    await query(postgres.url, 'CREATE DATABASE shop');
  });
  afterAll(() => postgres.stop());

  it.each([
    ['ada:pw@/shop?host=FOLDER&port=PORT', 'ada'],
    ['ada@:PORT/shop?host=FOLDER', 'ada'],
    ['ada@ENCODED:PORT/shop', 'ada'],
    ['ada@localhost:PORT/shop?host=ENCODED', 'ada'],
    ['?host=FOLDER&port=PORT&user=ada&dbname=shop', 'ada'],
    ['ada@/shop?host=FOLDER&port=PORT&sslmode=require', 'ada'],
    ['/shop?host=FOLDER&port=PORT', userInfo().username],
  ])('works as postgresql://%s', async (form, user) => {
    const url = `postgresql://${form}`
      .replace('PORT', String(postgres.port))
      .replace('ENCODED', encodeURIComponent(postgres.socketFolder))
      .replace('FOLDER', postgres.socketFolder);
    const database = await Database.open(new Settings({ DATABASE_URL: url }));
    onTestFinished(() => database.close());
    expect(
      await database.query('SELECT user, current_database() AS name, inet_client_addr() AS peer'),
    ).toEqual([{ user, name: 'shop', peer: null }]);
  });
});
