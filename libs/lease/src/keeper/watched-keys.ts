import type { KeyBalance } from '@spillway/contracts';
import type { BalanceUpdate } from '../ledger/balance-updates';
import { TUNING } from '../tuning';

/** A key that instances must not take to be full. */
export interface WatchedKey {
  readonly key: string;
  update: BalanceUpdate;
  heardAtUs: number;
  /** While it is closed: since when, and the notice that said so, Infinity until that is sent. */
  closed: { readonly atUs: number; seq: number } | undefined;
  /** A command for its entry is on its way. One at a time keeps opening and releasing in order. */
  isVisiting: boolean;
}

/** One policy's table of closed keys and balances. */
export class WatchedKeys {
  private readonly byKey = new Map<string, WatchedKey>();
  private characters = 0;

  /** `total` counts the keys of all policies' tables. */
  constructor(private readonly total: { keys: number }) {}

  get size(): number {
    return this.byKey.size;
  }

  get all(): Iterable<WatchedKey> {
    return this.byKey.values();
  }

  /** How near the table is to the nearest of its bounds, which is at 1. */
  get fullness(): number {
    return Math.max(
      this.size / TUNING.maxWatchedKeys,
      this.characters / TUNING.maxWatchedCharacters,
      this.total.keys / TUNING.maxWatchedKeysInAll,
    );
  }

  find(key: string): WatchedKey | undefined {
    return this.byKey.get(key);
  }

  add(key: string, update: BalanceUpdate, nowUs: number): WatchedKey {
    const watched = { key, update, heardAtUs: nowUs, closed: undefined, isVisiting: false };
    this.byKey.set(key, watched);
    this.characters += key.length;
    this.total.keys++;
    return watched;
  }

  delete({ key }: WatchedKey): void {
    if (!this.byKey.delete(key)) return;
    this.characters -= key.length;
    this.total.keys--;
  }
}

export function balanceOf(
  { key, update, heardAtUs, closed }: WatchedKey,
  nowUs: number,
): KeyBalance {
  const agoUs = Math.max(0, nowUs - heardAtUs);
  const forUs = Math.max(0, update.fullInUs - agoUs);
  const balance: KeyBalance = { key, spent: update.spent, carry: update.carry, agoUs, forUs };
  if (closed) balance.closed = true;
  return balance;
}
