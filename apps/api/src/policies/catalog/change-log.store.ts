import { Injectable } from '@nestjs/common';
import {
  Database,
  fromStoredText,
  Problem,
  toStoredText,
  visitAll,
  type Sql,
} from '../../platform';
import { OF_CUSTOMERS, type LoggedChange, type LoggedPolicyChange } from './logged-change';
import { withLaterDefaults } from './stored-policy';

/** Keeps each statement to a few milliseconds, since the embedded database runs one at a time. */
const PARTS_PER_READ = 4;
const PARTS_PER_DELETE = 100;
const MIN_STAGED_LENGTH = 32 * 1024;
const CHANGES_PER_READ = 100;

/** A committed change without its overrides and customers. */
export interface ChangeHeader extends Omit<LoggedChange, 'policies' | 'customerParts'> {
  id: string;
  customerPartCount: number;
  policies: (Omit<LoggedPolicyChange, 'parts'> & { partCount: number })[];
}

export interface ChangePart {
  policy: string;
  position: number;
  overrides: string;
  keyHashes: number[];
}

/** A large header is slow to parse, and the replica that made the change has no need to. */
export interface UnreadChange {
  version: number;
  header(): ChangeHeader;
}

interface ChangeRow {
  version: string;
  id: string;
  at: Date;
  content: string;
  refilled_key: string | null;
}

function toHeader(row: ChangeRow): ChangeHeader {
  const { customerPartCount = 0, policies, items } = JSON.parse(row.content) as ChangeHeader;
  return {
    policies: policies.map(({ before, after, ...share }) => ({
      ...share,
      before: before && withLaterDefaults(before),
      after: after && withLaterDefaults(after),
    })),
    items,
    customerPartCount,
    version: Number(row.version),
    id: row.id,
    at: row.at.toISOString(),
    refilledKey: row.refilled_key === null ? undefined : fromStoredText(row.refilled_key),
  };
}

const arrayLiteral = (numbers: number[]): string => `{${numbers.join()}}`;
const noLongerKept = (): Problem => Problem.notFound('This change is no longer kept');

/** The record of every change to policies and overrides. A change has happened once it is in here. */
@Injectable()
export class ChangeLogStore {
  constructor(private readonly database: Database) {}

  /** Returns the newest version, and makes every other writer wait until the transaction ends. */
  async lockHead(transaction: Sql): Promise<number> {
    const [head] = await transaction.query<{ version: bigint }>(
      `INSERT INTO change_head (version) VALUES (0)
       ON CONFLICT (singleton) DO UPDATE SET version = change_head.version RETURNING version`,
    );
    return Number(head!.version);
  }

  /** Call it after `lockHead`, with the next version. */
  async append(
    transaction: Sql,
    change: LoggedChange,
    { id, unstagedPart }: { id: string; unstagedPart?: ChangePart },
  ): Promise<void> {
    const policies: string[] = [];
    await visitAll(change.policies, ({ name, before, after, parts }) =>
      policies.push(JSON.stringify({ name, before, after, partCount: parts.length })),
    );
    const content = `{"policies":[${policies.join()}],"items":${JSON.stringify(change.items)},"customerPartCount":${change.customerParts.length}}`;
    const refilledKey = change.refilledKey === undefined ? null : toStoredText(change.refilledKey);
    if (unstagedPart) await this.stage(id, [unstagedPart], transaction);
    await transaction.query(
      `WITH head AS (UPDATE change_head SET version = $1)
       INSERT INTO changes (version, id, at, content, refilled_policy, refilled_key)
       VALUES ($1, $2::uuid, $3::timestamptz, $4, $5, $6)`,
      [
        change.version,
        id,
        change.at,
        content,
        refilledKey && change.policies[0]!.name,
        refilledKey,
      ],
    );
  }

  /** Stores a large change's parts a little at a time, ahead of its commit, which can then be brief. */
  async stage(id: string, parts: ChangePart[], sql: Sql = this.database): Promise<void> {
    for (let from = 0; from < parts.length;) {
      // The parts of many policies with few overrides each go together.
      const batch: ChangePart[] = [];
      for (let length = 0; from < parts.length && length < MIN_STAGED_LENGTH; from++) {
        batch.push(parts[from]!);
        length += parts[from]!.overrides.length;
      }
      const values: unknown[] = [id];
      const rows = batch.map(({ policy, position, overrides, keyHashes }) =>
        [policy, position, overrides, arrayLiteral(keyHashes)].map(
          (value) => `$${values.push(value)}`,
        ),
      );
      await sql.query(
        `INSERT INTO change_parts (change_id, policy, position, overrides, key_hashes)
         VALUES ${rows.map((row) => `($1, ${row.join()})`).join()}`,
        values,
      );
    }
  }

  /** For a change that will not be committed. */
  async discardStaged(id: string): Promise<void> {
    await this.database.query('DELETE FROM change_parts WHERE change_id = $1', [id]);
  }

  /** Deletes some of the parts that have long had no change, and returns whether it found any. */
  async discardSomeAbandoned(): Promise<boolean> {
    const deleted = await this.database.query(
      `DELETE FROM change_parts WHERE id IN (
         SELECT id FROM change_parts
         WHERE stored_at < now() - interval '6 hours'
           AND NOT EXISTS (SELECT FROM changes WHERE changes.id = change_id)
         LIMIT ${PARTS_PER_DELETE})
       RETURNING id`,
    );
    return deleted.length > 0;
  }

  /** The next changes after `version`, oldest first, and the id of the change that made `version`. */
  async after(version: number): Promise<{ id?: string; next: UnreadChange[] }> {
    const rows = await this.database.query<ChangeRow>(
      `SELECT version, id, at, refilled_key, CASE WHEN version > $1 THEN content END AS content
       FROM changes WHERE version >= $1 ORDER BY version LIMIT ${CHANGES_PER_READ}`,
      [version],
    );
    const id = Number(rows[0]?.version) === version ? rows.shift()!.id : undefined;
    return {
      id,
      next: rows.map((row) => ({ version: Number(row.version), header: () => toHeader(row) })),
    };
  }

  async at(version: number, sql: Sql = this.database): Promise<ChangeHeader> {
    const [row] = await sql.query<ChangeRow>('SELECT * FROM changes WHERE version = $1', [version]);
    if (!row) throw noLongerKept();
    return toHeader(row);
  }

  async parts(
    id: string,
    policy: string,
    from: number,
    count: number,
    sql: Sql = this.database,
  ): Promise<string[]> {
    const rows = await sql.query<{ overrides: string }>(
      `SELECT overrides FROM change_parts
       WHERE change_id = $1 AND policy = $2 AND position >= $3 AND position < $4 ORDER BY position`,
      [id, policy, from, from + count],
    );
    return rows.map((row) => row.overrides);
  }

  async withParts({ customerPartCount, ...header }: ChangeHeader): Promise<LoggedChange> {
    const policies: LoggedPolicyChange[] = [];
    for (const { partCount, ...policy } of header.policies)
      policies.push({ ...policy, parts: await this.allParts(header.id, policy.name, partCount) });
    const customerParts = await this.allParts(header.id, OF_CUSTOMERS, customerPartCount);
    return { ...header, policies, customerParts };
  }

  private async allParts(id: string, policy: string, count: number): Promise<string[]> {
    const parts: string[] = [];
    for (let from = 0; from < count; from += PARTS_PER_READ)
      parts.push(...(await this.parts(id, policy, from, PARTS_PER_READ)));
    if (parts.length < count) throw noLongerKept();
    return parts;
  }

  async hasErasedPart(id: string, policy: string): Promise<boolean> {
    const erased = await this.database.query(
      'SELECT FROM change_parts WHERE change_id = $1 AND policy = $2 AND erased LIMIT 1',
      [id, policy],
    );
    return erased.length > 0;
  }
}
