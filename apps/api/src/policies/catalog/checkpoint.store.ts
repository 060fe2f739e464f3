import { Injectable } from '@nestjs/common';
import { identityOf, type Override, type Policy } from '@spillway/contracts';
import {
  BATCH_LENGTH,
  batchesOf,
  Database,
  fromStoredJson,
  fromStoredText,
  toStoredJson,
  toStoredText,
  type Sql,
} from '../../platform';
import { CatalogState, type PolicyState } from './catalog-state';
import { ChangeLogStore, type ChangeHeader } from './change-log.store';
import { loadCustomers, writeCustomers } from './customer-rows';
import type { CustomerTree } from './customer-tree';
import { decodePart, OF_CUSTOMERS, sameFields } from './logged-change';
import { OverrideTree } from './override-tree';
import { stamped, type Stamp, type StoredOverride } from './stored-override';
import { withLaterDefaults } from './stored-policy';

const POLICIES_PER_WRITE = 200;

interface PolicyRow {
  name: string;
  fields: unknown;
  version: string;
  updated_at: Date;
  changed_version: string;
  changed_at: Date;
}

interface OverrideRow {
  policy: string;
  key: string;
  match: Override['match'];
  capacity: number | null;
  refill: number | null;
  per: string | null;
  plan: string | null;
  expires_at: Date | null;
  note: string | null;
  note_only: boolean | null;
  covers: string | null;
  version: number;
  updated_at_ms: number;
}

/**
 * The tables `policies`, `overrides` and `customers`, from which a server starts without reading the whole log.
 * They follow the log in brief steps, so a large import never holds the database for long.
 */
@Injectable()
export class CheckpointStore {
  /** The tables hold at least this version. */
  knownVersion = 0;
  private underWay?: { change: ChangeHeader; parts: { name: string; position: number }[] };

  constructor(
    private readonly database: Database,
    private readonly log: ChangeLogStore,
  ) {}

  /** It may hold pieces of changes after its version, which replaying the log from there completes. */
  async load(): Promise<CatalogState> {
    const [checkpoint] = await this.database.query<{ version: string }>(
      'SELECT version FROM checkpoint',
    );
    const policies = new Map<string, PolicyState>();
    const rows = await this.database.query<PolicyRow>('SELECT * FROM policies');
    const overrides = await this.loadOverrides();
    const customers = await this.loadCustomers();
    for (const row of rows) {
      const policy = withLaterDefaults(fromStoredJson<Policy>(row.fields));
      policies.set(row.name, {
        policy,
        customers: policy.perCustomer ? customers : undefined,
        overrides: overrides.get(row.name) ?? new OverrideTree(),
        version: Number(row.version),
        updatedAt: row.updated_at.toISOString(),
        changedVersion: Number(row.changed_version),
        changedAtMs: row.changed_at.getTime(),
      });
    }
    return new CatalogState(Number(checkpoint?.version ?? 0), policies, customers);
  }

  loadCustomers(): Promise<CustomerTree> {
    return this.database.sqlTransaction(loadCustomers);
  }

  /** By policy. Through a cursor, since paging by key is quadratic until the planner has statistics. */
  loadOverrides(onlyPolicy?: string): Promise<Map<string, OverrideTree<StoredOverride>>> {
    return this.database.sqlTransaction(async (sql) => {
      await sql.query(
        `DECLARE stored NO SCROLL CURSOR FOR
         SELECT policy, key, match, capacity::float8, refill::float8, per, plan, expires_at, note,
           note_only, covers, version::float8, date_part('epoch', updated_at) * 1000 AS updated_at_ms
         FROM overrides WHERE $1::text IS NULL OR policy = $1`,
        [onlyPolicy ?? null],
      );
      const trees = new Map<string, OverrideTree<StoredOverride>>();
      const stamps = new Map<number, Stamp>();
      for (;;) {
        const rows = await sql.query<OverrideRow>(`FETCH ${BATCH_LENGTH} FROM stored`);
        if (rows.length === 0) return trees;
        for (const row of rows) {
          const { policy, version } = row;
          if (!trees.has(policy)) trees.set(policy, new OverrideTree());
          if (!stamps.has(version))
            stamps.set(version, {
              version,
              updatedAt: new Date(Math.round(row.updated_at_ms)).toISOString(),
            });
          trees.get(policy)!.set(stamped(toOverride(row), stamps.get(version)!));
        }
      }
    });
  }

  /** `version` must be committed. Any replica may call it, also while another does. */
  async advanceTo(version: number, signal?: AbortSignal): Promise<void> {
    while (this.knownVersion < version && !signal?.aborted) {
      this.knownVersion = await this.database.sqlTransaction((sql) => this.step(sql, version));
    }
  }

  /** Writes the next part and, after a change's last, its policies. Returns the version reached. */
  private async step(sql: Sql, target: number): Promise<number> {
    // The upsert is the lock. A step that a crash loses is made again, so none waits for the disk.
    const [row] = await sql.query<{ version: number; parts: number }>(
      `INSERT INTO checkpoint (version, parts) VALUES (0, 0)
       ON CONFLICT (singleton) DO UPDATE SET parts = checkpoint.parts
       RETURNING version::float8, parts, set_config('synchronous_commit', 'off', true)`,
    );
    const { version, parts: partsDone } = row!;
    if (version >= target) return version;

    if (this.underWay?.change.version !== version + 1) {
      const change = await this.log.at(version + 1, sql);
      const ofCustomers = { name: OF_CUSTOMERS, partCount: change.customerPartCount };
      const parts = [...change.policies, ofCustomers].flatMap(({ name, partCount }) =>
        Array.from({ length: partCount }, (_, position) => ({ name, position })),
      );
      this.underWay = { change, parts };
    }
    const { change, parts } = this.underWay;
    const next = parts[partsDone];
    if (next) {
      const [part] = await this.log.parts(change.id, next.name, next.position, 1, sql);
      if (next.name === OF_CUSTOMERS) await writeCustomers(sql, part!, change);
      else await writeOverrides(sql, next.name, part!, change);
    }
    if (partsDone + 1 < parts.length) {
      await sql.query('UPDATE checkpoint SET parts = parts + 1');
      return version;
    }
    await writePolicies(sql, change);
    await sql.query('UPDATE checkpoint SET version = version + 1, parts = 0');
    return change.version;
  }
}

function toOverride(row: OverrideRow): Override {
  return {
    key: fromStoredText(row.key),
    match: row.match === 'exact' ? 'exact' : 'prefix',
    capacity: row.capacity ?? undefined,
    refill: row.refill ?? undefined,
    per: row.per ?? undefined,
    plan: row.plan ?? undefined,
    expiresAt: row.expires_at?.toISOString(),
    note: row.note === null ? undefined : fromStoredText(row.note),
    noteOnly: row.note_only || undefined,
    covers: row.covers === null ? undefined : (JSON.parse(row.covers) as Override[]),
  };
}

async function writeOverrides(
  sql: Sql,
  policy: string,
  part: string,
  change: ChangeHeader,
): Promise<void> {
  const changes = decodePart(part);
  const removed = changes.flatMap(({ before, after }) => (after ? [] : identityOf(before!)));
  const written = changes.flatMap(({ after }) => after ?? []);
  if (removed.length > 0) {
    await sql.query(
      `DELETE FROM overrides WHERE ctid = ANY (ARRAY(
         SELECT (SELECT ctid FROM overrides o
                 WHERE (o.policy, o.key, o.match, o.temporary) = ($1, gone.key, gone.match, gone.temporary))
         FROM unnest($2::text[], $3::text[], $4::boolean[]) AS gone (key, match, temporary)))`,
      [
        policy,
        removed.map(({ key }) => toStoredText(key)),
        removed.map(({ match }) => match),
        removed.map(({ temporary }) => temporary),
      ],
    );
  }
  if (written.length === 0) return;
  await sql.query(
    `INSERT INTO overrides
       (policy, version, updated_at, temporary, key, match, capacity, refill, per, plan, expires_at,
        note_only, note, covers)
     SELECT $1, $2, $3, expires_at IS NOT NULL, *
     FROM unnest($4::text[], $5::text[], $6::bigint[], $7::bigint[], $8::text[], $9::text[], $10::timestamptz[],
         $11::boolean[], $12::text[], $13::text[])
       AS written (key, match, capacity, refill, per, plan, expires_at, note_only, note, covers)
     ON CONFLICT (policy, key, match, temporary) DO UPDATE
     SET (capacity, refill, per, plan, expires_at, note_only, note, covers, version, updated_at) = (
       excluded.capacity, excluded.refill, excluded.per, excluded.plan, excluded.expires_at,
       excluded.note_only, excluded.note, excluded.covers, excluded.version, excluded.updated_at)`,
    [
      policy,
      change.version,
      change.at,
      written.map(({ key }) => toStoredText(key)),
      ...(['match', 'capacity', 'refill', 'per', 'plan', 'expiresAt', 'noteOnly'] as const).map(
        (field) => written.map((override) => override[field]),
      ),
      written.map(({ note }) => note && toStoredText(note)),
      written.map(({ covers }) => covers && JSON.stringify(covers)),
    ],
  );
}

async function writePolicies(sql: Sql, { policies, version, at }: ChangeHeader): Promise<void> {
  for (const batch of batchesOf(policies, POLICIES_PER_WRITE)) {
    const edited = batch.filter(({ before, after }) => !sameFields(before, after));
    const namesOf = (some: typeof batch): string[] => some.map(({ name }) => name);
    const saved = edited.flatMap(({ after }) => after ?? []);
    await sql.query(
      `WITH deleted AS (DELETE FROM policies WHERE name = ANY ($3)),
       touched AS (UPDATE policies SET changed_version = $1, changed_at = $2 WHERE name = ANY ($4))
       INSERT INTO policies (name, fields, version, updated_at, changed_version, changed_at)
       SELECT fields ->> 'name', fields, $1, $2, $1, $2 FROM jsonb_array_elements($5) AS fields
       ON CONFLICT (name) DO UPDATE
       SET (fields, version, updated_at, changed_version, changed_at) = (excluded.fields, $1, $2, $1, $2)`,
      [
        version,
        at,
        namesOf(edited.filter(({ after }) => !after)),
        namesOf(batch.filter((policy) => !edited.includes(policy))),
        JSON.stringify(toStoredJson(saved)),
      ],
    );
  }
}
