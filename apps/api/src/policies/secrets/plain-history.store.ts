import { Injectable } from '@nestjs/common';
import { hashSecretKey, isHashedKey } from '@spillway/contracts/keys';
import {
  BATCH_LENGTH,
  Database,
  fromStoredJson,
  fromStoredText,
  toStoredJson,
} from '../../platform';
import { overrideOf } from '../catalog/logged-change';
import { HistoryStore, type KeyedItem } from '../history/history.store';
import { underHash, withKeyHashed } from './hashed-override';
import { hashStoredParentKeys, type PolicyColumn } from './parent-keys';

const NOT_A_HASH = `!~ '^sha256:[0-9a-f]{32}$'`;

const policyColumns = (version: number): PolicyColumn[] => [
  // Rewritten, a later change that hashes a key would read as no edit, and the checkpoint would skip it.
  {
    table: 'changes',
    id: 'version',
    column: 'content',
    type: 'text',
    only: `version <= ${version}`,
  },
  { table: 'audit_entries', id: 'id', column: 'before', type: 'jsonb' },
  { table: 'audit_entries', id: 'id', column: 'after', type: 'jsonb' },
];

interface EntryRow {
  id: string;
  key: string;
  subject: string;
  reason: string | null;
  before: object | null;
  after: object | null;
}

/** Puts hashes in place of the plain keys in a policy's change log and audit entries. */
@Injectable()
export class PlainHistoryStore {
  constructor(
    private readonly database: Database,
    private readonly history: HistoryStore,
  ) {}

  /** The checkpoint must have reached `version`. */
  async hashKeys(policy: string, version: number): Promise<void> {
    await this.hashOverrides(policy, version);
    await this.hashRefills(policy);
    await this.hashItems(policy);
    while (await this.hashSomeEntries(policy));
    for (const column of policyColumns(version))
      await hashStoredParentKeys(this.database, column, policy);
  }

  /** A prefix has no hash to move to, and may be most of a credential, so its changes are dropped. */
  private async hashOverrides(policy: string, version: number): Promise<void> {
    const parts = await this.database.query<{ id: string }>(
      `SELECT p.id FROM change_parts p JOIN changes c ON c.id = p.change_id
       WHERE p.policy = $1 AND c.version <= $2`,
      [policy, version],
    );
    for (const { id } of parts) {
      await this.history.rewritePart(id, (change) => {
        const { key, match } = overrideOf(change);
        if (match === 'prefix') return undefined;
        if (isHashedKey(key)) return change;
        const { before, after } = change;
        return { before: before && underHash(before), after: after && underHash(after) };
      });
    }
  }

  private async hashRefills(policy: string): Promise<void> {
    const refills = await this.database.query<{ version: string; key: string }>(
      `SELECT version, refilled_key AS key FROM changes
       WHERE refilled_policy = $1 AND refilled_key ${NOT_A_HASH}`,
      [policy],
    );
    for (const { version, key } of refills) {
      await this.database.query('UPDATE changes SET refilled_key = $2 WHERE version = $1', [
        version,
        hashSecretKey(fromStoredText(key)),
      ]);
    }
  }

  private hashItems(policy: string): Promise<void> {
    const hashed = (item: KeyedItem | null): KeyedItem | null =>
      item?.policy === policy && item.key && !isHashedKey(item.key)
        ? { ...item, key: hashSecretKey(item.key) }
        : item;
    return this.history.rewriteItems(policy, (change) => ({
      ...change,
      before: hashed(change.before),
      after: hashed(change.after),
    }));
  }

  private async hashSomeEntries(policy: string): Promise<boolean> {
    const entries = await this.database.query<EntryRow>(
      `SELECT id::text, key, subject, reason, before, after FROM audit_entries
       WHERE policy = $1 AND key ${NOT_A_HASH} LIMIT ${BATCH_LENGTH}`,
      [policy],
    );
    if (entries.length === 0) return false;
    await this.database.query(
      `UPDATE audit_entries SET (key, subject, reason, before, after) =
         (hashed.key, hashed.subject, hashed.reason, hashed.before, hashed.after)
       FROM jsonb_populate_recordset(NULL::audit_entries, $1::text::jsonb) AS hashed
       WHERE audit_entries.id = hashed.id`,
      [JSON.stringify(toStoredJson(fromStoredJson<EntryRow[]>(entries).map(hashedEntry)))],
    );
    return true;
  }
}

/** Entries of other features hold the key under names of their own, so every text is looked at. */
function hashedEntry({ id, ...entry }: EntryRow): EntryRow {
  const { key } = entry;
  const hashed = JSON.stringify(entry, (name, value: unknown) => {
    if (typeof value !== 'string') return value;
    const isTheKey = value === key && /^(key|subject)/.test(name);
    return isTheKey ? hashSecretKey(key) : withKeyHashed(value, key);
  });
  return { id, ...(JSON.parse(hashed) as Omit<EntryRow, 'id'>) };
}
