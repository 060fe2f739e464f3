import { hashSecretKey, isHashedKey } from '@spillway/contracts/keys';
import type { FastStore } from '../ledger-store';
import type { StampedEntry } from '../stamped-entry';
import { ABSENT, type KeyAddress, type Stored, type SwapStore, type Write } from '../swap/key-work';
import { spentOf } from './former-quotas';
import { isQuota } from './is-quota';
import type { QuotaRow, QuotaRows, QuotaRowId } from './quota-rows.store';

const LONE_SURROGATE = /\p{Surrogate}/u;
/** JavaScript's dates end here. */
const LAST_DATE_MS = 8.64e15;

/**
 * A row is found by its key's hash whether or not the key is secret. So `secretKeys` can change
 * without moving a balance, and the longest key takes no more room than the shortest.
 */
export function keyHashOf(key: string): string {
  if (isHashedKey(key)) return key;
  // UTF-8 would turn all lone surrogates into one character.
  return LONE_SURROGATE.test(key)
    ? `json-${hashSecretKey(JSON.stringify(key))}`
    : hashSecretKey(key);
}

export function nameOf({ policy, keyHash }: QuotaRowId): string {
  return `${policy} ${keyHash}`;
}

function idOf({ policy, name }: KeyAddress): QuotaRowId {
  return { policy, keyHash: name.slice(policy.length + 1) };
}

/** Entries as rows of the database. Each that is written is also copied to the fast store. */
export class QuotaEntries implements SwapStore {
  /** By policy, its number of rows as of the round in hand. */
  sizes = new Map<string, number>();

  constructor(
    private readonly rows: QuotaRows,
    private readonly fast: FastStore,
  ) {}

  async read(addresses: KeyAddress[]): Promise<{ nowUs: number; stored: Stored[] }> {
    const rows = await this.rows.read(addresses.map(idOf));
    this.sizes = new Map(rows.map(({ keys }, index) => [addresses[index]!.policy, keys]));
    const stored = rows.map(({ revision, entry }) =>
      revision === null ? ABSENT : { revision, json: entry! },
    );
    return { nowUs: this.fast.nowUs(), stored };
  }

  async swap(writes: Write[]): Promise<number[]> {
    const { limits } = this.fast.updater;
    const entries = writes.map(({ json }) => JSON.parse(json) as StampedEntry);
    const rows = writes.map(({ address, before, json, keepUntilUs }, index): QuotaRow => {
      const keepUntilMs = Math.ceil((keepUntilUs + limits.calendar.epochOffsetUs) / 1000);
      return {
        ...idOf(address),
        revision: Number(before.revision) + 1,
        spent: spentOf(entries[index]!.entry),
        keepUntilMs: keepUntilMs < LAST_DATE_MS ? keepUntilMs : null,
        entry: json,
      };
    });
    const written = new Set((await this.rows.swap(rows)).map(nameOf));
    return writes.flatMap(({ address: { name, policy, key } }, index) => {
      if (!written.has(name)) return index;
      // Once the policy is a rate, the fast store's entry is the true one.
      if (isQuota(limits.ofPolicy(policy)?.state.policy)) {
        this.fast.keep({ policy, key, stamped: entries[index]! }).catch(() => {});
      }
      return [];
    });
  }
}
