import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chownSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { Child, run } from './child';
import { tempFolder } from './folders';
import { freePort, LOOPBACK } from './ports';
import { programPath } from './programs';

export interface PostgresServer {
  /** The superuser's URL, for the database `postgres`. */
  readonly url: string;
  readonly port: number;
  readonly socketFolder: string;
  readonly child: Child;
  /** Returns the URL of a new, empty database. */
  createDatabase(): Promise<string>;
  stop(): Promise<void>;
  /** Ends it with no checkpoint, so that the next start has to recover. */
  crash(): Promise<void>;
  /** Starts it again, on the same port and data. */
  start(): Promise<void>;
}

/** PostgreSQL and PgBouncer refuse to run as root. Spread the result into a child's options. */
export function unprivilegedFolder(label: string): { cwd: string; uid?: number; gid?: number } {
  const cwd = tempFolder(label);
  if (process.getuid?.() !== 0) return { cwd };
  const idOfNobody = (flag: string): number => Number(execFileSync('id', [flag, 'nobody']));
  const [uid, gid] = [idOfNobody('-u'), idOfNobody('-g')];
  chownSync(cwd, uid, gid);
  return { cwd, uid, gid };
}

/** Runs one statement on a connection of its own. */
export async function query<Row extends pg.QueryResultRow>(
  url: string,
  sql: string,
  values?: unknown[],
): Promise<Row[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query<Row>(sql, values)).rows;
  } finally {
    await client.end();
  }
}

async function createDatabase(serverUrl: string): Promise<string> {
  const name = `test_${randomBytes(6).toString('hex')}`;
  await query(serverUrl, `CREATE DATABASE ${name}`);
  return new URL(name, serverUrl).href;
}

/** A throw-away server. `durable` keeps fsync on, as benchmarks need. */
export async function startPostgres({ durable = false } = {}): Promise<PostgresServer> {
  const postgres = realpathSync(programPath('postgres'));
  const owner = unprivilegedFolder('postgres');
  const port = await freePort();
  const url = `postgresql://postgres@${LOOPBACK}:${port}/postgres`;
  // A linguistic collation, as hosted servers have, exposes queries that assume byte order.
  const locale = ['--encoding=UTF8', '--locale=C', '--locale-provider=icu', '--icu-locale=en-US'];
  const initdb = join(dirname(postgres), 'initdb');
  await run(initdb, ['-D', 'data', '-U', 'postgres', '-A', 'trust', '--no-sync', ...locale], owner);

  const settings = [
    `--port=${port}`,
    `--listen_addresses=${LOOPBACK}`,
    `--unix_socket_directories=${owner.cwd}`,
    '--max_connections=200',
    `--fsync=${durable}`,
  ];
  let child: Child;
  const start = async (): Promise<void> => {
    child = new Child(postgres, ['-D', 'data', ...settings], { ...owner, killSignal: 'SIGQUIT' });
    await child.until('PostgreSQL to answer', () => query(url, 'SELECT 1'));
  };
  await start();
  return {
    url,
    port,
    socketFolder: owner.cwd,
    get child() {
      return child;
    },
    createDatabase: () => createDatabase(url),
    stop: async () => void (await child.stop('SIGINT')),
    crash: async () => void (await child.stop('SIGQUIT')),
    start,
  };
}

let sharedServerUrl: Promise<string> | undefined;

/**
 * The URL of a new, empty database, with nothing to stop afterwards. It is on the server that
 * SPILLWAY_TEST_POSTGRES_URL names, or else on one that lives as long as this process.
 */
export async function freshDatabase(): Promise<string> {
  const namedUrl = process.env.SPILLWAY_TEST_POSTGRES_URL;
  if (namedUrl) return createDatabase(namedUrl);
  sharedServerUrl ??= startPostgres().then((server) => {
    server.child.unref();
    return server.url;
  });
  return createDatabase(await sharedServerUrl);
}
