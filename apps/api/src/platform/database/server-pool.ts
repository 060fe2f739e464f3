import type { Socket } from 'node:net';
import pg from 'pg';
import { causeOf } from '../startup-error';
import { optionsIn, urlForDriver } from './database-url';
import type { Sql } from './sql';
import { READ_ONLY } from './unavailable';

const CONNECT_TIMEOUT_MS = 10_000;
const UNTRUSTED_CERTIFICATE = /SELF_SIGNED_CERT|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/;
const WANTS_TLS = /pg_hba\.conf.*(no encryption|SSL off)/;

/**
 * Whatever the server's defaults are: the drivers read and write times as ISO and in UTC, and our
 * locks assume that a statement sees what was committed while it waited. The timeout frees the
 * locks of a replica that has frozen.
 */
const SESSION_SETTINGS = `
  SET TIME ZONE 'UTC';
  SET DateStyle = ISO;
  SET default_transaction_isolation = 'read committed';
  SET idle_in_transaction_session_timeout = '30s'`;

const connectionOf = (client: pg.PoolClient): pg.Connection =>
  (client as unknown as pg.Client).connection;

export function serverPool(url: string, size: number): pg.Pool {
  const pool = new pg.Pool({
    connectionString: urlForDriver(url),
    application_name: 'spillway',
    max: size,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    idleTimeoutMillis: 60_000,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    onConnect: (client) => client.query(SESSION_SETTINGS),
  });
  return pool.on('connect', dropWhenReadOnly);
}

/** Why the server cannot be used, if it cannot. */
export function faultOfServer(sql: Sql, url: string): Promise<string | undefined> {
  return faultOf(sql, url).catch(explain);
}

/**
 * From now on, a connection that is in use and silent for this long is closed, which fails its
 * query. The driver's own timeout would leave it open, possibly inside a transaction.
 */
export function dropSilentConnections(pool: pg.Pool, afterMs: number): void {
  const socketOf = (client: pg.PoolClient): Socket => connectionOf(client).stream as Socket;
  function drop(this: Socket): void {
    this.destroy(Object.assign(new Error('The database did not answer'), { code: 'ETIMEDOUT' }));
  }
  pool
    .on('acquire', (client) => socketOf(client).setTimeout(afterMs, drop))
    .on('release', (_, client) => socketOf(client).setTimeout(0).off('timeout', drop));
}

/** After a failover the old primary may answer as a standby. Only a new connection finds the new one. */
function dropWhenReadOnly(client: pg.PoolClient): void {
  const connection = connectionOf(client);
  connection.on('errorMessage', ({ code }: pg.DatabaseError) => {
    if (code === READ_ONLY) connection.stream.destroy();
  });
}

async function faultOf(sql: Sql, url: string): Promise<string | undefined> {
  const [server] = await sql.query<{ encoding: string; schema: string | null }>(
    `SELECT current_setting('server_encoding') AS encoding, current_schema() AS schema`,
  );
  const { encoding, schema } = server!;
  if (encoding !== 'UTF8') return `the database's encoding is ${encoding}, and must be UTF8`;
  const named = optionsIn(url).get('schema') ?? schema;
  if (named === 'public') return undefined;
  return `Spillway needs a database of its own and uses its schema "public", not "${named}"`;
}

function explain(error: NodeJS.ErrnoException): string {
  if (UNTRUSTED_CERTIFICATE.test(error.code ?? '')) {
    return `its certificate is not trusted (${error.code}). Add sslrootcert=FILE, with the certificate of its authority`;
  }
  const cause = causeOf(error);
  // psql would have tried TLS unasked.
  return WANTS_TLS.test(cause) ? `${cause}. If the server wants TLS, add sslmode=require` : cause;
}
