import { Injectable } from '@nestjs/common';
import {
  auditIdSchema,
  type AuditEntry,
  type AuditFilters,
  type AuditQuery,
  type OverrideCounts,
  type Page,
} from '@spillway/contracts';
import { fitKey, hashSecretKey } from '@spillway/contracts/keys';
import type { Actor } from '../access';
import {
  BATCH_LENGTH,
  Database,
  fromStoredJson,
  fromStoredText,
  pageOf,
  parseOrRefuse,
  Prisma,
  Problem,
  toStoredJson,
  toStoredText,
  type Rows,
  type Transaction,
} from '../platform';

export const ERASED_SUBJECT = '(erased key)';

const { sql } = Prisma;
const ALL = sql`true`;
const COLUMNS = sql`at, actor_type, actor_id, actor_name, action, subject_type, subject, policy, key,
  reason, before, after, overrides, version, admin_only, reversible`;

export interface AuditRecord {
  actor: Pick<Actor, 'kind' | 'id' | 'name'>;
  /** `<subject type>.<verb>`, such as `token.create`. */
  action: `${string}.${string}`;
  /** What was changed, by the name people know it by. */
  subject: string;
  policy?: string | null;
  /** Set it whenever the entry holds a key, so that erasing the key finds the entry. */
  key?: string | null;
  reason?: string | null;
  /** Never secrets. */
  before?: object | null;
  after?: object | null;
  /** Hidden from viewers and operators. */
  adminOnly?: boolean;
  /** It can be rolled back: it has a `version`, or `before` and `after` are items of a config section. */
  reversible?: boolean;
  version?: number;
  overrides?: OverrideCounts;
  at?: Date;
}

interface AuditFilter extends AuditQuery {
  /** Only entries about customers, or about one of these policies. */
  customerPolicies?: string[];
}

/** Who changed what, when and why, for every feature. */
@Injectable()
export class AuditLog {
  constructor(private readonly database: Database) {}

  /** Call it in the transaction that makes the change. Returns the (first) entry's id. */
  async record(tx: Transaction, ...records: AuditRecord[]): Promise<number> {
    const [first] = await tx.$queryRaw<{ id: bigint }[]>`
      INSERT INTO audit_entries (${COLUMNS}) SELECT ${COLUMNS}
      FROM jsonb_populate_recordset(NULL::audit_entries, ${JSON.stringify(records.map(toRow))}::jsonb)
      RETURNING id`;
    return Number(first!.id);
  }

  /** `sharedChanges` count as changes to the query's `key`, though their entries do not name it. */
  async list(
    query: AuditFilter,
    reader: Actor,
    sharedChanges: { version: number; policy: string }[] = [],
  ): Promise<Page<AuditEntry>> {
    const { limit, stepMs, cursor } = query;
    const byActor = query.actorSearch ? await this.actorFilter(query.actorSearch) : ALL;
    const filter = sql`${filterOf(query, reader, sharedChanges)} AND ${byActor}`;
    const where = stepMs
      ? sql`id IN (SELECT max(id) FROM audit_entries WHERE ${filter}
                   GROUP BY floor(extract(epoch FROM at) * 1000 / ${stepMs}::bigint))`
      : filter;
    const earlier = cursor ? sql`id < ${parseOrRefuse(auditIdSchema, cursor, 'cursor')}` : ALL;
    const entries = await this.read(sql`${where} AND ${earlier}`, limit + 1);
    return pageOf(entries, limit, ({ id }) => String(id));
  }

  async get(id: number, reader: Actor): Promise<AuditEntry> {
    const [entry] = await this.read(filterOf({ id }, reader, []), 1);
    if (!entry) throw Problem.notFound(`There is no audit entry ${id}`);
    return entry;
  }

  async filters(reader: Actor): Promise<AuditFilters> {
    const { text, values } = sql`
      SELECT policy, action FROM audit_entries WHERE ${filterOf({}, reader, [])}
      GROUP BY GROUPING SETS (policy, action)`;
    const rows = await this.database.query<Record<'policy' | 'action', string | null>>(
      text,
      values,
    );
    return {
      policies: rows.flatMap(({ policy }) => policy ?? []).sort(),
      actions: rows.flatMap(({ action }) => action ?? []).sort(),
    };
  }

  /** Deletes some of the entries made before `cutoff`, and returns whether it found any. */
  async pruneSome(cutoff: Date): Promise<boolean> {
    const deleted = await this.database.prisma.$executeRaw`
      DELETE FROM audit_entries
      WHERE id IN (SELECT id FROM audit_entries WHERE at < ${cutoff} LIMIT ${BATCH_LENGTH})`;
    return deleted > 0;
  }

  /** Keeps who acted and when. The reason goes too, since people name customers in it. A customer has no `policy`. */
  async eraseKey(policy: string | null, key: string): Promise<void> {
    await this.database.prisma.auditEntry.updateMany({
      where: {
        policy,
        key: toStoredText(key),
        ...(policy === null && { subjectType: 'customer' }),
      },
      data: {
        key: null,
        subject: ERASED_SUBJECT,
        reason: null,
        before: Prisma.DbNull,
        after: Prisma.DbNull,
        reversible: false,
      },
    });
  }

  /** Names are compared here, since a database's idea of letter case depends on its locale. */
  private async actorFilter(search: string): Promise<Prisma.Sql> {
    const actors = await this.database.query<{ name: string }>(
      'SELECT DISTINCT actor_name AS name FROM audit_entries',
    );
    const wanted = search.toLowerCase();
    const found = actors.filter(({ name }) => fromStoredText(name).toLowerCase().includes(wanted));
    return sql`actor_name = ANY (${found.map(({ name }) => name)})`;
  }

  private async read(where: Prisma.Sql, limit: number): Promise<AuditEntry[]> {
    const { text, values } = sql`
      SELECT *, actor_type AS "actorType", actor_id AS "actorId", actor_name AS "actorName",
        subject_type AS "subjectType"
      FROM audit_entries WHERE ${where} ORDER BY id DESC LIMIT ${limit}`;
    return (await this.database.query<Rows.AuditEntry>(text, values)).map(toEntry);
  }
}

function filterOf(
  {
    id,
    policy,
    key,
    actor,
    subjectType,
    action,
    version,
    from,
    to,
    customerPolicies,
  }: Partial<AuditFilter>,
  reader: Actor,
  shared: { version: number; policy: string }[],
): Prisma.Sql {
  const versions = shared.map((change) => change.version);
  const conditions = [
    reader.role === 'admin' ? ALL : sql`NOT admin_only`,
    reader.policies && sql`policy = ANY (${reader.policies})`,
    id !== undefined && sql`id = ${id}`,
    policy && sql`policy = ${policy}`,
    customerPolicies && sql`(subject_type = 'customer' OR policy = ANY (${customerPolicies}))`,
    key &&
      sql`(key = ANY (${storedFormsOf(key).map(toStoredText)}) OR version = ANY (${versions}) AND (version, coalesce(policy, '')) IN (
        SELECT * FROM unnest(${versions}::bigint[], ${shared.map((change) => change.policy)}::text[])))`,
    actor && sql`${stored(actor)} IN (actor_name, actor_id)`,
    subjectType && sql`subject_type = ANY (${toStoredText(subjectType).split(',')})`,
    action && sql`action = ${stored(action)}`,
    version !== undefined && sql`version = ${version}`,
    from && sql`at >= ${new Date(from)}`,
    to && sql`at <= ${new Date(to)}`,
  ];
  return Prisma.join(conditions.filter(Boolean), ' AND ');
}

/** Entries outlive their policy, and a search may name none, so a pasted key is sought in each form. */
function storedFormsOf(key: string): string[] {
  return [fitKey(key), hashSecretKey(key)];
}

function stored(text: string | null | undefined): string | undefined {
  return text ? toStoredText(text) : undefined;
}

function toRow(record: AuditRecord): object {
  const { actor, action, before, after } = record;
  return {
    at: record.at ?? new Date(),
    actor_type: actor.kind,
    actor_id: actor.id,
    actor_name: toStoredText(actor.name),
    action,
    subject_type: action.slice(0, action.indexOf('.')),
    subject: toStoredText(record.subject),
    policy: record.policy,
    key: stored(record.key),
    reason: stored(record.reason),
    before: before && toStoredJson(before),
    after: after && toStoredJson(after),
    overrides: record.overrides,
    version: record.version,
    admin_only: record.adminOnly ?? false,
    reversible: record.reversible ?? false,
  };
}

function toEntry(row: Rows.AuditEntry): AuditEntry {
  return {
    id: Number(row.id),
    at: row.at.toISOString(),
    actor: { type: row.actorType, id: row.actorId, name: fromStoredText(row.actorName) },
    action: row.action,
    subjectType: row.subjectType,
    subject: fromStoredText(row.subject),
    policy: row.policy,
    key: row.key && fromStoredText(row.key),
    reason: row.reason && fromStoredText(row.reason),
    before: fromStoredJson(row.before),
    after: fromStoredJson(row.after),
    overrides: row.overrides as OverrideCounts | null,
    version: row.version === null ? null : Number(row.version),
    canRollBack: row.reversible,
  };
}
