import type { Answer, Ask, AskBatch } from '@spillway/contracts';
import { hashFittedKey, isHashedKey } from '@spillway/contracts/keys';
import type { EntryUpdater } from './entry-updater';
import type { EntryChange, FastStore, LedgerStore, EntryReader } from './ledger-store';
import { isQuota } from './quotas/is-quota';
import type { QuotaLedger } from './quotas/quota-ledger';

/** The whole ledger: rates in the fast store, and quotas in the database. */
export class LedgerStores implements LedgerStore {
  readonly updater: EntryUpdater;

  constructor(
    readonly fast: FastStore,
    readonly quotas: QuotaLedger,
  ) {
    this.updater = fast.updater;
  }

  get problem(): string | undefined {
    return this.quotas.problem ?? this.fast.problem;
  }

  answer(holder: string, batch: AskBatch): Answer[] | Promise<Answer[]> {
    const { asks } = batch;
    const ofQuotas = asks.filter(({ policy }) => this.isQuota(policy));
    if (ofQuotas.length === 0) return this.fast.answer(holder, batch);
    const ofRates = asks.filter(({ policy }) => !this.isQuota(policy));
    return Promise.all([
      this.quotas.answer(holder, { ...batch, asks: ofQuotas }),
      this.fast.answer(holder, { ...batch, asks: ofRates }),
    ]).then(([forQuotas, forRates]) => {
      let [quota, rate] = [0, 0];
      const next = (ask: Ask): Answer =>
        ask === ofQuotas[quota] ? forQuotas[quota++]! : forRates[rate++]!;
      return asks.map(next);
    });
  }

  storeOf(policy: string): LedgerStore {
    return this.isQuota(policy) ? this.quotas : this.fast;
  }

  read<Result>(policy: string, key: string, look: EntryReader<Result>): Promise<Result> {
    return this.storeOf(policy).read(policy, key, look);
  }

  /** A rate may have been a quota, and may be one again, so its row changes too. */
  async update(policy: string, key: string, change: EntryChange): Promise<void> {
    await this.quotas.update(policy, key, change);
    if (!this.isQuota(policy)) await this.fast.update(policy, key, change);
  }

  /** The copies go first, or one would bring its row back. */
  async erase(policy: string, keys: string[]): Promise<void> {
    await this.fast.erase(policy, keys);
    await this.quotas.erase(policy, keys);
  }

  /** For a policy that has become a quota, or another kind of quota: its keys at rest get their rows. */
  async commitCopies(policy: string): Promise<void> {
    if (!this.isQuota(policy)) return;
    for await (const items of this.fast.entries(policy)) await this.quotas.adopt(items);
  }

  /** Moves each entry that the fast store has under a plain key to that key's hash. */
  async hashKeys(policy: string): Promise<void> {
    const plainKeys: string[] = [];
    for await (const items of this.fast.entries(policy)) {
      const plain = items.filter(({ key }) => !isHashedKey(key));
      const hashed = plain.map((item) => ({ ...item, key: hashFittedKey(item.key) }));
      // The keeper has not closed the key under this name, so its allowances are out.
      for (const { stamped } of hashed) stamped.entry.closure = undefined;
      if (this.isQuota(policy)) await this.quotas.adopt(hashed);
      await Promise.all(hashed.map((item) => this.fast.keep(item)));
      plainKeys.push(...plain.map(({ key }) => key));
    }
    // Even with none, since the journal may name keys that are full by now.
    await this.fast.erase(policy, plainKeys);
  }

  async close(options: { save: boolean }): Promise<void> {
    await this.quotas.close();
    await this.fast.close(options);
  }

  private isQuota(policy: string): boolean {
    return isQuota(this.updater.limits.ofPolicy(policy)?.state.policy);
  }
}
