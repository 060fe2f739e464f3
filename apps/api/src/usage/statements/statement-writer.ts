import { Injectable } from '@nestjs/common';
import { HASHED_KEY, hashSecretKey } from '@spillway/contracts/keys';
import { batchesOf, inWorker, Jobs, type Sql } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { getOrAdd } from '../maps';
import { Overtaken } from '../storage/journal.store';
import { MINUTE, minuteOf } from '../storage/layout';
import { UsageSettings } from '../usage-settings';
import { addDays, dayAt, firstDayKept } from './calendar';
import { LostReporters } from './lost-reporters';
import type { mergeDays } from './merge-days.task';
import { entriesIn, type StatementEntry } from './statement-entries';
import { appendStatements, StatementJournalStore } from './statement-journal.store';
import {
  rowsOfDays,
  StatementsStore,
  UNNAMED,
  type PolicyDay,
  type StatementRow,
} from './statements.store';

/** A key's row is written once for all its calls in this time. */
const WRITE_MS = 60_000;
const RETENTION_MS = 60 * 60_000;
const MAX_ROWS_MERGED = 5000;
const ROWS_PER_READ = 20;
/** On the embedded database a quota's grant waits for the statement in hand. */
const KEYS_PER_WRITE = 250;
const FOR_EVER = 2 ** 31 - 1;

/**
 * Moves calls from the statements' journal into their rows, in two steps that each count a call
 * once: many seconds are merged into one entry for each key, and those are added a few at a time.
 */
@Injectable()
export class StatementWriter {
  private lastRun: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly journal: StatementJournalStore,
    private readonly store: StatementsStore,
    private readonly catalog: PolicyCatalog,
    private readonly settings: UsageSettings,
    lostReporters: LostReporters,
    jobs: Jobs,
  ) {
    jobs.everyOnOneReplica('statements', WRITE_MS, (signal) => this.catchUp(Infinity, signal));
    jobs.everyOnOneReplica('statement-retention', RETENTION_MS, async (signal) => {
      await lostReporters.deleteBefore(firstDayKept());
      while (!signal.aborted && (await store.deleteSomeBefore(firstDayKept())));
    });
  }

  /** Resolves when the rows have every call before this second that is in the journal now. */
  async catchUp(untilSecond = Infinity, signal?: AbortSignal): Promise<void> {
    const before = Math.min(minuteOf(untilSecond + MINUTE), FOR_EVER);
    const lastUnmerged = await this.journal.lastId(before, false);
    if (lastUnmerged === 0 && (await this.journal.lastId(before, true)) === 0) return;
    const run = async (): Promise<void> => {
      for (let more = true; more && !signal?.aborted;) {
        more = await this.mergeSome(lastUnmerged);
        const lastMerged = await this.journal.lastId(FOR_EVER, true);
        while (!signal?.aborted && (await this.writeSome(lastMerged)));
      }
    };
    const done = this.lastRun.then(run);
    this.lastRun = done.catch(() => {});
    return done;
  }

  /** Its calls stay in each day's sum, under no key. */
  async erase(key: string, policy: string): Promise<void> {
    await this.catchUp();
    await this.rename(policy, [key], () => UNNAMED);
  }

  policiesNaming(key: string): Promise<string[]> {
    return this.store.policiesNaming(key);
  }

  /** For a policy that was per-customer before its keys became secret. */
  async hashKeys(policy: string): Promise<void> {
    await this.catchUp();
    const everything = rowsOfDays(policy, firstDayKept(), addDays(dayAt(Date.now()), 1));
    for await (const totals of this.store.totals(everything)) {
      const plain = totals.map(({ key }) => key).filter((key) => !HASHED_KEY.test(key));
      if (plain.length > 0) await this.rename(policy, plain, hashSecretKey);
    }
  }

  private rename(policy: string, keys: string[], renamed: (key: string) => string): Promise<void> {
    return this.store.writing(async (sql) => {
      const days = new Map<string, StatementRow[]>();
      for (const { day, ...row } of await this.store.take(sql, policy, keys))
        getOrAdd(days, day, (): StatementRow[] => []).push({ ...row, key: renamed(row.key) });
      for (const [day, rows] of days) {
        await this.store.add(sql, { policy, day }, rows);
        await this.store.noteErased(
          sql,
          { policy, day },
          rows.filter(({ key }) => key === UNNAMED),
        );
      }
    });
  }

  /** Says whether there may be more. */
  private async mergeSome(lastId: number): Promise<boolean> {
    const { state } = this.catalog;
    const ids: number[] = [];
    const merged = await inWorker<typeof mergeDays>('mergeDays', undefined, {
      nextRows: async () => {
        if (ids.length >= MAX_ROWS_MERGED) return [];
        const rows = await this.journal.read(false, ids.at(-1) ?? 0, lastId, ROWS_PER_READ);
        ids.push(...rows.map(({ id }) => id));
        return rows;
      },
      timeZoneOf: async (policy) => state.get(policy)?.policy.timeZone,
      billingAnchorsOf: async (keys) => keys.map((key) => state.customers.get(key)?.billingAnchor),
    });
    if (ids.length === 0) return false;
    await this.taking(ids, async (sql) => {
      for (const rows of batchesOf(merged, ROWS_PER_READ)) await appendStatements(sql, rows, true);
    });
    return true;
  }

  private async writeSome(lastId: number): Promise<boolean> {
    const [row] = await this.journal.read(true, 0, lastId, 1);
    if (!row) return false;
    await this.taking([row.id], async (sql) => {
      for (const entries of batchesOf(entriesIn(row), KEYS_PER_WRITE)) {
        for (const day of this.byDay(entries))
          await this.store.add(sql, day, await this.withinCap(sql, day));
      }
    });
    return true;
  }

  private byDay(entries: StatementEntry[]): Iterable<PolicyDay & { rows: StatementRow[] }> {
    const days = new Map<string, PolicyDay & { rows: StatementRow[] }>();
    const byStart = new Map<string, StatementRow[]>();
    for (const { policy, second: start, key, counts } of entries) {
      const rowsOfDay = (): StatementRow[] => {
        const day = dayAt(start * 1000, this.catalog.state.get(policy)?.policy.timeZone);
        return getOrAdd(days, `${policy} ${day}`, () => ({ policy, day, rows: [] })).rows;
      };
      getOrAdd(byStart, `${policy} ${start}`, rowsOfDay).push({ key, start, ...counts });
    }
    return days.values();
  }

  /** Past a day's cap, a new key is named only if it is a customer's. */
  private async withinCap(
    sql: Sql,
    day: PolicyDay & { rows: StatementRow[] },
  ): Promise<StatementRow[]> {
    let room = this.settings.statementKeys - (await this.store.keysOn(sql, day));
    if (day.rows.length <= room) return day.rows;
    const known = await this.store.known(
      sql,
      day,
      day.rows.map(({ key }) => key),
    );
    const { customers } = this.catalog.state;
    return day.rows.map((row) => {
      const { key } = row;
      const isNamed = key === UNNAMED || known.has(key) || room-- > 0 || customers.get(key);
      return isNamed ? row : { ...row, key: UNNAMED };
    });
  }

  /** Writes only if these journal rows are still there, and deletes them with it. */
  private async taking(ids: number[], write: (sql: Sql) => Promise<void>): Promise<void> {
    try {
      await this.store.writing(async (sql) => {
        if (!(await this.journal.take(sql, ids))) throw new Overtaken();
        await write(sql);
      });
    } catch (error) {
      if (!(error instanceof Overtaken)) throw error;
    }
  }
}
