import { Injectable } from '@nestjs/common';
import type { AlertHistoryQuery, AlertQuery, Page } from '@spillway/contracts';
import { z } from 'zod';
import {
  Database,
  fromStoredJson,
  fromStoredText,
  pageOf,
  parseOrRefuse,
  toStoredJson,
  toStoredText,
  type Prisma,
  type Transaction,
} from '../platform';
import { policyFilter } from './policy-access';
import type { TrackedAlert } from './tracked-alert';

/** Encoding or decoding this many takes a few milliseconds. */
const ROWS_PER_STATEMENT = 200;
const MAX_HISTORY_ROWS = 200_000;

const STATES = { firing: ['firing', 'no-data'], pending: ['pending'], open: undefined };

const cursorSchema = z
  .string()
  .regex(/^\d{1,15}\.\d{1,18}$/, 'must be the nextCursor of an earlier page')
  .transform((cursor) => cursor.split('.'))
  .transform(([atMs, seq]) => ({ at: new Date(Number(atMs)), seq: BigInt(seq!) }));

export interface GroupRow {
  firing: number;
  pending: number;
  noData: number;
  silenced: number;
  since: Date;
  worst: TrackedAlert[];
}

type Ending = Pick<TrackedAlert, 'id' | 'key' | 'resolution'>;

/** The only policies to show; null for all. */
type Visible = readonly string[] | null;

const decode = ({ record }: { record: unknown }): TrackedAlert => fromStoredJson(record);

function matching(
  { ruleId, policy, key }: AlertHistoryQuery,
  visible: Visible,
): Prisma.AlertWhereInput {
  return { ruleId, policy: policy ?? policyFilter(visible), key: key && toStoredText(key) };
}

@Injectable()
export class AlertsStore {
  constructor(private readonly database: Database) {}

  async listOpen(query: AlertQuery, visible: Visible): Promise<Page<TrackedAlert>> {
    const after = query.cursor ? parseOrRefuse(cursorSchema, query.cursor, 'cursor') : undefined;
    const where = { state: { in: STATES[query.state] }, resolvedAt: null, seq: { lt: after?.seq } };
    return this.page({ ...matching(query, visible), ...where }, query.limit);
  }

  async listHistory(query: AlertHistoryQuery, visible: Visible): Promise<Page<TrackedAlert>> {
    const after = query.cursor ? parseOrRefuse(cursorSchema, query.cursor, 'cursor') : undefined;
    const where = {
      resolvedAt: { not: null, lte: after?.at },
      OR: after && [{ resolvedAt: { lt: after.at } }, { seq: { lt: after.seq } }],
    };
    return this.page({ ...matching(query, visible), ...where }, query.limit);
  }

  private async page(where: Prisma.AlertWhereInput, limit: number): Promise<Page<TrackedAlert>> {
    const rows = await this.database.prisma.alert.findMany({
      where,
      select: { seq: true, resolvedAt: true, record: true },
      orderBy: [{ resolvedAt: 'desc' }, { seq: 'desc' }],
      take: limit + 1,
    });
    const page = pageOf(rows, limit, (row) => `${row.resolvedAt?.getTime() ?? 0}.${row.seq}`);
    return { ...page, items: page.items.map(decode) };
  }

  async groups(worstCount: number, limit: number, visible: Visible): Promise<GroupRow[]> {
    const rows = await this.database.query<GroupRow>(
      `WITH groups AS (
         SELECT count(*) FILTER (WHERE state = 'firing')::int AS firing,
                count(*) FILTER (WHERE state = 'pending')::int AS pending,
                count(*) FILTER (WHERE state = 'no-data')::int AS "noData",
                count(*) FILTER (WHERE state <> 'pending' AND record->'audible' = 'false')::int AS silenced,
                min(started_at) AS since,
                (array_agg(id ORDER BY state = 'pending', value DESC, seq DESC))[1:$1] AS ids
         FROM alerts WHERE resolved_at IS NULL AND ($3::text[] IS NULL OR policy = ANY($3))
         GROUP BY rule_id, policy
         ORDER BY firing DESC, since LIMIT $2)
       SELECT firing, pending, "noData", silenced, since,
              (SELECT jsonb_agg(record ORDER BY array_position(ids, id)) FROM alerts WHERE id = ANY(ids)) AS worst
       FROM groups`,
      [worstCount, limit, visible],
    );
    return rows.map((row) => ({ ...row, worst: fromStoredJson(row.worst) }));
  }

  async openOf(ruleId: string): Promise<TrackedAlert[]> {
    const alerts: TrackedAlert[] = [];
    for (let afterSeq: string | undefined = '0'; afterSeq !== undefined;) {
      const rows: { seq: string; record: unknown }[] = await this.database.query(
        `SELECT seq, record FROM alerts WHERE rule_id = $1 AND resolved_at IS NULL AND seq > $2
         ORDER BY seq LIMIT ${ROWS_PER_STATEMENT}`,
        [ruleId, afterSeq],
      );
      alerts.push(...rows.map(decode));
      afterSeq = rows[ROWS_PER_STATEMENT - 1]?.seq;
    }
    return alerts;
  }

  /** New alerts are numbered in the order given, and lists show the last first. */
  async save(tx: Transaction, alerts: TrackedAlert[], lapsedIds: string[]): Promise<void> {
    if (lapsedIds.length > 0) await tx.$executeRaw`DELETE FROM alerts WHERE id = ANY(${lapsedIds})`;
    for (let start = 0; start < alerts.length; start += ROWS_PER_STATEMENT) {
      const records = JSON.stringify(toStoredJson(alerts.slice(start, start + ROWS_PER_STATEMENT)));
      await tx.$executeRaw`
        INSERT INTO alerts (id, rule_id, policy, key, state, value, started_at, resolved_at, record)
        SELECT r->>'id', r->'rule'->>'id', r->>'policy', r->>'key', r->>'state', (r->>'value')::float8,
               to_timestamp((r->>'startedAtMs')::float8 / 1000),
               CASE WHEN r->>'state' = 'resolved' THEN to_timestamp((r->>'storedAtMs')::float8 / 1000) END, r
        FROM jsonb_array_elements(${records}::text::jsonb) AS r
        ON CONFLICT (id) DO UPDATE SET state = excluded.state, value = excluded.value,
          resolved_at = excluded.resolved_at, record = excluded.record`;
    }
  }

  /** Ends every alert of a rule that no longer watches what they are about. */
  async closeAllOf(tx: Transaction, ruleId: string, now: Date): Promise<void> {
    await tx.alert.deleteMany({ where: { ruleId, state: 'pending', resolvedAt: null } });
    const ending: Partial<TrackedAlert> = {
      state: 'resolved',
      resolution: 'rule-changed',
      storedAtMs: now.getTime(),
    };
    await tx.$executeRaw`
      UPDATE alerts SET state = 'resolved', resolved_at = ${now}, record = record || ${JSON.stringify(ending)}::text::jsonb
      WHERE rule_id = ${ruleId} AND resolved_at IS NULL`;
  }

  /** How each of these alerts ended, if it has, the worst first. */
  async endingsOf(tx: Transaction, ids: string[]): Promise<Ending[]> {
    if (ids.length === 0) return [];
    const rows = await tx.$queryRaw<Ending[]>`
      SELECT id, key, record->>'resolution' AS resolution FROM alerts WHERE id = ANY(${ids})
      ORDER BY value DESC, seq DESC`;
    return rows.map((row) => ({ ...row, key: row.key && fromStoredText(row.key) }));
  }

  /** The worst first. */
  async find(tx: Transaction, ids: string[]): Promise<TrackedAlert[]> {
    if (ids.length === 0) return [];
    const rows = await tx.alert.findMany({
      where: { id: { in: ids } },
      select: { record: true },
      orderBy: [{ value: 'desc' }, { seq: 'desc' }],
    });
    return rows.map(decode);
  }

  async keysOf(policy: string): Promise<string[]> {
    const rows = await this.database.query<{ key: string }>(
      'SELECT DISTINCT key FROM alerts WHERE policy = $1 AND key IS NOT NULL',
      [policy],
    );
    return rows.map(({ key }) => fromStoredText(key));
  }

  /** An open alert gives way to one that its rule has already raised under the new key. */
  async replaceKeys(
    tx: Transaction,
    policy: string,
    oldKeys: string[],
    newKeys: string[],
  ): Promise<void> {
    const [before, after] = [oldKeys.map(toStoredText), newKeys.map(toStoredText)];
    await tx.$executeRaw`
      DELETE FROM alerts a USING unnest(${before}::text[], ${after}::text[]) AS k(old, new), alerts twin
      WHERE a.policy = ${policy} AND a.key = k.old AND a.resolved_at IS NULL
        AND twin.policy = a.policy AND twin.key = k.new AND twin.rule_id = a.rule_id AND twin.resolved_at IS NULL`;
    await tx.$executeRaw`
      UPDATE alerts SET key = k.new, record = record || jsonb_build_object('key', k.new)
      FROM unnest(${before}::text[], ${after}::text[]) AS k(old, new)
      WHERE policy = ${policy} AND key = k.old`;
  }

  async eraseKey(tx: Transaction, policy: string, key: string): Promise<void> {
    await tx.alert.deleteMany({ where: { policy, key: toStoredText(key) } });
  }

  async prune(before: Date): Promise<void> {
    await this.database.query(
      `DELETE FROM alerts WHERE resolved_at < greatest($1, (
         SELECT resolved_at FROM alerts WHERE resolved_at IS NOT NULL
         ORDER BY resolved_at DESC OFFSET ${MAX_HISTORY_ROWS} LIMIT 1))`,
      [before],
    );
  }
}
