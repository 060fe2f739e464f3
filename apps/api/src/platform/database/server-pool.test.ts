import { canRun, query, run, startPostgres, until, type PostgresServer } from '@spillway/testbed';
import { chownSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Settings } from '../settings';
import { Database } from './database';
import { isDatabaseUnavailable } from './unavailable';

describe.runIf(canRun('Connections to a server', 'postgres', 'openssl'))(
  'A PostgreSQL server',
  () => {
    let postgres: PostgresServer;
    let certificate: string;

    async function open(url: string) {
      const database = await Database.open(new Settings({ DATABASE_URL: url }));
      onTestFinished(() => database.close());
      return database;
    }

    async function configure(setting: string, value: string) {
      await query(postgres.url, `ALTER SYSTEM SET ${setting} = '${value}'`);
      await query(postgres.url, 'SELECT pg_reload_conf()');
      const current = async () => (await query(postgres.url, `SHOW ${setting}`))[0]![setting];
      await until(`${setting} to be ${value}`, async () => (await current()) === value);
    }

    beforeAll(async () => {
      postgres = await startPostgres();
      const cwd = (await query(postgres.url, 'SHOW data_directory'))[0]!.data_directory;
      const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout server.key
      -out server.crt -subj /CN=database -addext subjectAltName=IP:127.0.0.1`;
      await run('openssl', request.split(/\s+/), { cwd });
      chownSync(join(cwd, 'server.key'), statSync(cwd).uid, statSync(cwd).gid);
      certificate = join(cwd, 'server.crt');
    });
    afterAll(() => postgres.stop());

    it('is refused without TLS where the URL asks for it', async () => {
      await expect(open(`${postgres.url}?sslmode=require`)).rejects.toThrow('does not support SSL');
    });

    describe('with TLS', () => {
      beforeAll(() => configure('ssl', 'on'));
      const urlWith = (host: string, options: string) =>
        `${postgres.url.replace('127.0.0.1', host)}?${options.replace('CA', certificate)}`;

      it.each([
        ['127.0.0.1', 'sslmode=verify-full&sslrootcert=CA'],
        ['localhost', 'sslmode=verify-ca&sslrootcert=CA'],
        ['localhost', 'sslmode=require'],
      ])('is reached at %s by %s', async (host, options) => {
        const { prisma } = await open(urlWith(host, options));
        const used =
          await prisma.$queryRaw`SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()`;
        expect(used).toEqual([{ ssl: true }]);
      });

      it.each([
        ['127.0.0.1', 'sslmode=verify-full', 'not trusted'],
        ['127.0.0.1', 'sslrootcert=system', 'not trusted'],
        ['localhost', 'sslmode=verify-full&sslrootcert=CA', 'does not match'],
        ['127.0.0.1', 'sslmode=verify-full&sslrootcert=CA.missing', 'no such file'],
      ])('is refused at %s by %s', async (host, options, cause) => {
        await expect(open(urlWith(host, options))).rejects.toThrow(
          new RegExp(`^Cannot use DATABASE_URL: .*${cause}`),
        );
      });

      it('is told to ask for TLS where the server takes nothing else', async () => {
        const url = await postgres.createDatabase();
        const rules = (await query(url, 'SHOW hba_file'))[0]!.hba_file;
        const rule = `hostnossl ${new URL(url).pathname.slice(1)} all all reject`;
        writeFileSync(rules, `${rule}\n${readFileSync(rules, 'utf8')}`);
        await query(postgres.url, 'SELECT pg_reload_conf()');
        await expect.poll(() => query(url, 'SELECT 1').catch(String)).toContain('pg_hba.conf');
        await expect(open(url)).rejects.toThrow('add sslmode=require');
        await open(`${url}?sslmode=require`);
      });

      it('has a silent connection dropped', async () => {
        const database = await open(urlWith('127.0.0.1', 'sslmode=require'));
        database.dropSilentConnections(100);
        await expect(database.query('SELECT pg_sleep(30)')).rejects.toThrow('did not answer');
      });
    });

    it('is told to be away, and not at fault, by the same codes through every driver', async () => {
      const database = await open(postgres.url);
      const away = [
        '08P01',
        '08006',
        '25P03',
        '40001',
        '40P01',
        '53100',
        '53300',
        '57014',
        '57P01',
      ];
      for (const code of [...away, '23505', '22003', '54000']) {
        const raise = `DO $$ BEGIN RAISE SQLSTATE '${code}'; END $$`;
        const errors = [
          await database.query(raise).catch((error) => error),
          await database.transaction((tx) => tx.$executeRawUnsafe(raise)).catch((error) => error),
        ];
        expect(errors.map(isDatabaseUnavailable), code).toEqual(
          errors.map(() => away.includes(code)),
        );
      }
    });

    it('is used in one way, whatever its defaults', async () => {
      const url = await postgres.createDatabase();
      for (const setting of ['DateStyle = German', 'default_transaction_isolation = serializable'])
        await query(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET ${setting}`);
      const database = await open(url);
      expect(
        await database.query(
          `SELECT to_timestamp(0) AS at, current_setting('transaction_isolation') AS level`,
        ),
      ).toEqual([{ at: new Date(0), level: 'read committed' }]);
    });

    it('is connected to anew when it answers as a standby', async () => {
      const database = await open(postgres.url);
      await database.query('CREATE TABLE locks (name text, holder text, expires_at timestamptz)');
      await database.query('SET default_transaction_read_only = on');
      const write = () => database.transaction((tx) => tx.lock.deleteMany());
      await expect(write()).rejects.toSatisfy(isDatabaseUnavailable);
      await until('a write to work', write);
    });
  },
);
