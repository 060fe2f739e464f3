import { PrismaPg } from '@prisma/adapter-pg';
import pg from 'pg';
import type { Settings } from '../settings';
import { StartupError } from '../startup-error';
import { EmbeddedPostgres } from './embedded';
import { PrismaClient, type Prisma } from './generated/client';
import { dropSilentConnections, faultOfServer, serverPool } from './server-pool';
import { sqlOn, type Sql } from './sql';

export type Transaction = Prisma.TransactionClient;

/** Everything queues for the embedded database's one connection, also behind a backup. */
const EMBEDDED_CONNECT_TIMEOUT_MS = 60_000;
const TRANSACTION_TIMEOUT_MS = 10 * 60_000;

/**
 * One code path for a PostgreSQL server and the embedded database. The embedded one has a single
 * connection: inside a transaction use only the handle you were given, or you wait for yourself.
 */
export class Database implements Sql {
  readonly prisma: PrismaClient;
  /**
   * For single statements that a decision waits on. On the embedded database they skip the queue,
   * and may run inside another's open transaction. So use it only for tables that no transaction
   * writes, and for statements that are safe to run twice.
   */
  readonly urgent: Sql;

  private constructor(
    readonly pool: pg.Pool,
    readonly embedded?: EmbeddedPostgres,
    private readonly urgentPool = pool,
  ) {
    // A lost connection fails the query that was using it; unheard, it would also end the process.
    for (const each of new Set([pool, urgentPool]))
      each.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
    this.urgent = sqlOn(urgentPool);
    this.prisma = new PrismaClient({
      adapter: new PrismaPg(pool),
      transactionOptions: { maxWait: EMBEDDED_CONNECT_TIMEOUT_MS, timeout: TRANSACTION_TIMEOUT_MS },
    });
  }

  static async open(settings: Settings): Promise<Database> {
    return settings.databaseUrl
      ? Database.connect(settings.databaseUrl, settings.databasePoolSize)
      : Database.embed(settings.dataDir);
  }

  static async embed(dataDir: string): Promise<Database> {
    const embedded = await EmbeddedPostgres.start(dataDir);
    const poolOf = (isUrgent: boolean): pg.Pool =>
      new pg.Pool({
        stream: () => embedded.connect(isUrgent),
        user: 'postgres',
        database: 'postgres',
        ssl: false,
        max: 1,
        idleTimeoutMillis: 0,
        connectionTimeoutMillis: EMBEDDED_CONNECT_TIMEOUT_MS,
      });
    return new Database(poolOf(false), embedded, poolOf(true));
  }

  private static async connect(url: string, poolSize: number): Promise<Database> {
    const database = new Database(serverPool(url, poolSize));
    const fault = await faultOfServer(database, url);
    if (fault === undefined) return database;
    await database.close();
    throw new StartupError(`Cannot use DATABASE_URL: ${fault}`);
  }

  /** From now on, a connection to a server that is in use and silent for this long is closed. */
  dropSilentConnections(afterMs: number): void {
    if (!this.embedded) dropSilentConnections(this.pool, afterMs);
  }

  /** Commits when `work` resolves, and rolls back when it throws. */
  transaction<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result> {
    return this.prisma.$transaction(work);
  }

  /** Straight to the driver, which is much cheaper than Prisma for large parameters and results. */
  query<Row = Record<string, unknown>>(text: string, values?: unknown[]): Promise<Row[]> {
    return sqlOn(this.pool).query(text, values);
  }

  /** A transaction of plain SQL only. */
  async sqlTransaction<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const client = await this.pool.connect();
    let broken = false;
    try {
      await client.query('BEGIN');
      const result = await work(sqlOn(client));
      await client.query('COMMIT');
      return result;
    } catch (error) {
      await client.query('ROLLBACK').catch(() => (broken = true));
      throw error;
    } finally {
      client.release(broken);
    }
  }

  async close(): Promise<void> {
    await this.prisma.$disconnect();
    for (const pool of new Set([this.pool, this.urgentPool])) await pool.end();
    await this.embedded?.stop();
  }
}
