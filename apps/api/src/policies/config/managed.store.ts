import { Injectable } from '@nestjs/common';
import {
  batchesOf,
  Database,
  fromStoredText,
  sqlIn,
  toStoredText,
  type Transaction,
} from '../../platform';
import { hashStoredParentKeys } from '../secrets/parent-keys';

export interface ItemName {
  section: string;
  name: string;
}

/** A policy or another item, as the file that manages it last stated it. */
export interface Mark extends ItemName {
  policy: string | null;
  source: string;
  /** `null` once they had to be forgotten. */
  fields: object | null;
  managesOverrides: boolean;
  keyHashes: number[];
  version: number;
  appliedAt: Date;
}

const MARKS_PER_WRITE = 100;

@Injectable()
export class ManagedStore {
  constructor(private readonly database: Database) {}

  /** By section and name. With `names`, only the items that have one of them. */
  async find(names?: string[]): Promise<Mark[]> {
    const rows = await this.database.query<Omit<Mark, 'fields'> & { fields: string | null }>(
      `SELECT section, name, policy, source, fields, manages_overrides AS "managesOverrides",
         key_hashes AS "keyHashes", version::float8, applied_at AS "appliedAt"
       FROM managed_items WHERE $1::text[] IS NULL OR name = ANY ($1)
       ORDER BY section COLLATE "C", name COLLATE "C"`,
      [names?.map(toStoredText) ?? null],
    );
    return rows.map((row) => ({
      ...row,
      name: fromStoredText(row.name),
      source: fromStoredText(row.source),
      fields: JSON.parse(row.fields ?? 'null') as object | null,
    }));
  }

  async replace(tx: Transaction, removed: ItemName[], added: Mark[]): Promise<void> {
    const sql = sqlIn(tx);
    for (const batch of batchesOf([...removed, ...added], MARKS_PER_WRITE)) {
      await sql.query(
        `DELETE FROM managed_items WHERE ctid = ANY (ARRAY(
           SELECT old.ctid FROM unnest($1::text[], $2::text[]) AS gone(section, name), LATERAL (
             SELECT ctid FROM managed_items WHERE section = gone.section AND name = gone.name OFFSET 0) AS old))`,
        [batch.map(({ section }) => section), batch.map(({ name }) => toStoredText(name))],
      );
    }
    for (const batch of batchesOf(added, MARKS_PER_WRITE)) {
      const rows = batch.map((mark) => ({
        section: mark.section,
        name: toStoredText(mark.name),
        policy: mark.policy,
        source: toStoredText(mark.source),
        fields: JSON.stringify(mark.fields),
        manages_overrides: mark.managesOverrides,
        key_hashes: mark.keyHashes,
        version: mark.version,
        applied_at: mark.appliedAt,
      }));
      await sql.query(
        `INSERT INTO managed_items SELECT * FROM json_populate_recordset(NULL::managed_items, $1::text::json)
         ON CONFLICT DO NOTHING`,
        [JSON.stringify(rows)],
      );
    }
  }

  hashParentKeys(parent: string): Promise<void> {
    const column = { table: 'managed_items', id: 'name', column: 'fields', type: 'text' } as const;
    return hashStoredParentKeys(this.database, column, parent);
  }

  /** An item such as an alert rule may name a key of its policy. With no `key`, any counts. */
  async forgetItemsNaming(policy: string, key = ''): Promise<void> {
    await this.database.query(
      `UPDATE managed_items SET fields = NULL
       WHERE section <> 'policies' AND policy = $1 AND strpos(fields, $2) > 0`,
      [policy, `"key":${key ? JSON.stringify(key) : ''}`],
    );
  }
}
