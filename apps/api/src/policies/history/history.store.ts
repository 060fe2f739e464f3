import { Injectable } from '@nestjs/common';
import type { CustomerChange, OverrideChange } from '@spillway/contracts';
import { BATCH_LENGTH, Database, toStoredText } from '../../platform';
import {
  decodePart,
  keyHashOf,
  keyOf,
  OF_CUSTOMERS,
  type ItemChange,
} from '../catalog/logged-change';

/** Where a part is in the log. */
export interface PartPlace {
  id: string;
  version: number;
  policy: string;
  position: number;
}

/** An item of a config file, such as an alert rule, may name a policy and one of its keys. */
export interface KeyedItem {
  policy?: string;
  key?: string;
}

/** Searches and trims the past of the change log. */
@Injectable()
export class HistoryStore {
  constructor(private readonly database: Database) {}

  /** The committed parts that hold an override with this key, or a customer with this id, oldest first. */
  partsWithKey(key: string, policy?: string, version?: number): Promise<PartPlace[]> {
    // The CASE keeps the text, which is large and compressed, from being read unless a hash matches.
    return this.database.query(
      `SELECT p.id, c.version::float8, p.policy, p.position
       FROM change_parts p JOIN changes c ON c.id = p.change_id
       WHERE ($3::text IS NULL OR p.policy = $3) AND ($4::bigint IS NULL OR c.version = $4)
         AND CASE WHEN $1 <> ALL (p.key_hashes) THEN false ELSE strpos(p.overrides, $2) > 0 END
       ORDER BY c.version, p.position`,
      [
        keyHashOf(key),
        `"${policy === OF_CUSTOMERS ? 'id' : 'key'}":${JSON.stringify(key)}`,
        policy,
        version,
      ],
    );
  }

  /** The policies that were `perCustomer` before some change, such as their deletion. */
  async formerlyPerCustomer(): Promise<string[]> {
    const rows = await this.database.query<{ policy: string }>(
      `SELECT DISTINCT policy FROM audit_entries
       WHERE subject_type = 'policy' AND before ->> 'perCustomer' = 'true'`,
    );
    return rows.map(({ policy }) => policy);
  }

  /** Removes a key from every change up to `version`, which the checkpoint must have reached. */
  async eraseKey(policy: string, key: string, version: number): Promise<void> {
    await this.database.query(
      'UPDATE changes SET refilled_key = NULL WHERE refilled_policy = $1 AND refilled_key = $2',
      [policy, toStoredText(key)],
    );
    await this.rewriteItems(policy, (change) =>
      [change.before, change.after].some((item) => item?.policy === policy && item.key === key)
        ? undefined
        : change,
    );
    for (const part of await this.partsWithKey(key, policy)) {
      if (part.version > version) continue;
      await this.rewritePart<OverrideChange | CustomerChange>(part.id, (change) => {
        const side = (change.after ?? change.before)!;
        const isPrefix = 'match' in side && side.match === 'prefix';
        return keyOf(change) === key && !isPrefix ? undefined : change;
      });
    }
  }

  /**
   * Deletes some of the changes made before `cutoff`, and returns whether it found any. Those from the
   * checkpoint's on stay, since a server starts from them. Their parts are swept as uncommitted ones are.
   */
  async pruneSome(cutoff: Date): Promise<boolean> {
    const deleted = await this.database.query(
      `DELETE FROM changes WHERE version IN (
         SELECT version FROM changes
         WHERE version < least(
           (SELECT coalesce(max(version), 0) FROM checkpoint),
           (SELECT version FROM changes WHERE at >= $1 ORDER BY version LIMIT 1))
         ORDER BY version LIMIT ${BATCH_LENGTH})
       RETURNING version`,
      [cutoff],
    );
    return deleted.length > 0;
  }

  /** Replaces or drops each item of the changes that have one about `policy`. */
  async rewriteItems(
    policy: string,
    rewrite: (change: ItemChange<KeyedItem>) => ItemChange<KeyedItem> | undefined,
  ): Promise<void> {
    const changes = await this.database.query<{ version: string }>(
      `SELECT version FROM changes WHERE strpos(content, '"items":[{') > 0 AND strpos(content, $1) > 0`,
      [`"policy":${JSON.stringify(policy)}`],
    );
    for (const { version } of changes) {
      await this.database.sqlTransaction(async (sql) => {
        const [row] = await sql.query<{ content: string }>(
          'SELECT content FROM changes WHERE version = $1 FOR UPDATE',
          [version],
        );
        if (!row) return;
        const change = JSON.parse(row.content) as { items: ItemChange<KeyedItem>[] };
        const content = JSON.stringify({
          ...change,
          items: change.items.flatMap((item) => rewrite(item) ?? []),
        });
        if (content !== row.content)
          await sql.query('UPDATE changes SET content = $2 WHERE version = $1', [version, content]);
      });
    }
  }

  /** Replaces each change of a part, or drops it. The checkpoint must be past the part. */
  rewritePart<Change extends OverrideChange | CustomerChange = OverrideChange>(
    id: string,
    rewrite: (change: Change) => Change | undefined,
  ): Promise<void> {
    return this.database.sqlTransaction(async (sql) => {
      const [part] = await sql.query<{ overrides: string }>(
        'SELECT overrides FROM change_parts WHERE id = $1 FOR UPDATE',
        [id],
      );
      if (!part) return;
      const rest = decodePart<Change>(part.overrides).flatMap((change) => rewrite(change) ?? []);
      const text = JSON.stringify(rest);
      if (text === part.overrides) return;
      await sql.query(
        'UPDATE change_parts SET overrides = $2, key_hashes = $3, erased = true WHERE id = $1',
        [id, text, rest.map((change) => keyHashOf(keyOf(change)))],
      );
    });
  }
}
