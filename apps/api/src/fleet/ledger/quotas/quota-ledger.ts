import { SETTLED_AT } from '@spillway/bucket';
import type { Answer, AskBatch } from '@spillway/contracts';
import { FAILED, type LedgerPass } from '../entry-updater';
import { isNamed } from '../byte-budget';
import type { FullPolicies } from '../full-policies';
import type { EntryChange, FastStore, LedgerStore, EntryReader, Announce } from '../ledger-store';
import {
  overwrite,
  present,
  toJson,
  type KeyedEntry,
  type MaybeEntry,
  type StampedEntry,
} from '../stamped-entry';
import type { Step } from '../swap/key-work';
import { SwapBatcher, hasCorrections } from '../swap/swap-batcher';
import { remember, rememberQuota } from './former-quotas';
import { QuotaEntries, keyHashOf, nameOf } from './quota-entries';
import type { QuotaRows } from './quota-rows.store';

export interface QuotaLedgerParts {
  readonly fast: FastStore;
  readonly fullPolicies: FullPolicies;
  /** For each policy. */
  readonly maxKeys: number;
  readonly rows: QuotaRows;
  readonly announce: Announce;
}

/**
 * Quotas, in the database in every set-up: no answer leaves before its row is committed.
 *
 * The fast store keeps a copy of each row while it has room, and the newer of the two stands. That
 * carries spending between a rate and a quota, and into a database that has gone back in time.
 */
export class QuotaLedger implements LedgerStore {
  private readonly stored: QuotaEntries;
  private readonly lane: SwapBatcher;

  constructor(private readonly parts: QuotaLedgerParts) {
    const { fast, rows, announce } = parts;
    this.stored = new QuotaEntries(rows, fast);
    this.lane = new SwapBatcher(this.stored, fast.updater, announce);
  }

  get problem(): string | undefined {
    const { error } = this.lane;
    return error && `Quotas grant nothing, since the database failed: ${error.message}`;
  }

  answer(holder: string, { seq, asks }: AskBatch): Promise<Answer[]> {
    const { fast, fullPolicies, maxKeys } = this.parts;
    const answers = asks.map((ask) => {
      const { policy, key } = ask;
      const run = (maybe: MaybeEntry, pass: LedgerPass): Answer => {
        const limits = fast.updater.limits.ofPolicy(policy);
        if (!limits) return FAILED;
        if (!maybe.entry) {
          const keys = this.stored.sizes.get(policy)!;
          if (keys >= maxKeys && !isNamed(limits, key)) {
            return fullPolicies.refuse(policy, 'SPILLWAY_QUOTA_KEYS');
          }
          this.stored.sizes.set(policy, keys + 1);
        }
        return fast.updater.answer(maybe, limits, ask, holder, seq, pass);
      };
      return this.change(policy, key, { run, mustFinish: hasCorrections(ask) }).catch(() => FAILED);
    });
    return Promise.all(answers);
  }

  async read<Result>(policy: string, key: string, look: EntryReader<Result>): Promise<Result> {
    const copy = await this.copyOf(policy, key);
    return this.submit(policy, key, copy, {
      run: (maybe, { nowUs }) => {
        const newest = structuredClone(maybe);
        this.catchUp(newest, copy);
        return look(present(newest), nowUs);
      },
    });
  }

  update(policy: string, key: string, change: EntryChange): Promise<void> {
    return this.change(policy, key, {
      run: (maybe, pass) => maybe.entry && change(maybe as StampedEntry, pass),
    });
  }

  /** Takes in entries that were kept elsewhere, wherever they are newer than their rows. */
  async adopt(items: KeyedEntry[]): Promise<void> {
    const adoptions = items.map(({ policy, key, stamped }) =>
      this.submit(policy, key, undefined, {
        run: (maybe, pass) => {
          if (!this.catchUp(maybe, stamped)) return;
          maybe.committedAtUs = changedAtUs(stamped);
          this.parts.fast.updater.review(maybe as StampedEntry, policy, key, pass);
        },
      }),
    );
    await Promise.all(adoptions);
  }

  erase(policy: string, keys: string[]): Promise<void> {
    return this.parts.rows.erase(policy, keys.map(keyHashOf));
  }

  close(): Promise<void> {
    return this.lane.close();
  }

  private async change<Result>(policy: string, key: string, step: Step<Result>): Promise<Result> {
    const copy = await this.copyOf(policy, key);
    return this.submit(policy, key, copy, {
      ...step,
      run: (maybe, pass) =>
        runAndDate(maybe, pass, () => {
          this.catchUp(maybe, copy);
          return step.run(maybe, pass);
        }),
    });
  }

  /** Quotas go on while Redis is away. */
  private copyOf(policy: string, key: string): Promise<StampedEntry | undefined> {
    return this.parts.fast.read(policy, key, (copy) => copy).catch(() => undefined);
  }

  /** Puts the copy in the row's place unless it is older, and says whether it did. */
  private catchUp(maybe: MaybeEntry, copy: StampedEntry | undefined): boolean {
    const row = present({ ...maybe });
    const isNewer = copy !== undefined && !(row && changedAtUs(row) > changedAtUs(copy));
    if (isNewer) overwrite(maybe, structuredClone(copy));
    if (isNewer && row) {
      // The copy may have begun afresh as a rate, and know nothing of what the row has spent.
      rememberQuota(maybe as StampedEntry, row.entry);
      for (const quota of row.formerQuotas ?? []) remember(maybe as StampedEntry, quota);
    }
    const { entry } = maybe;
    if (entry) entry.limit = { ...entry.limit, calendar: this.parts.fast.updater.limits.calendar };
    return isNewer;
  }

  /** Keys that the ledger knows have a queue of their own, which new keys do not lengthen. */
  private submit<Result>(
    policy: string,
    key: string,
    copy: StampedEntry | undefined,
    step: Step<Result>,
  ): Promise<Result> {
    const name = nameOf({ policy, keyHash: keyHashOf(key) });
    return this.lane.submit({ name, policy, key, queue: copy ? policy : `${policy} new` }, step);
  }
}

function changedAtUs({ committedAtUs, entry }: StampedEntry): number {
  return committedAtUs ?? entry.bucket[SETTLED_AT]!;
}

/** A step that only let time pass, as a refusal does, is undone and so costs no commit. */
function runAndDate<Result>(maybe: MaybeEntry, pass: LedgerPass, run: () => Result): Result {
  const before = toJson(maybe);
  const settledBeforeUs = maybe.entry?.bucket[SETTLED_AT];
  const result = run();
  if (!maybe.entry) return result;
  const { bucket } = maybe.entry;
  const settledAtUs = bucket[SETTLED_AT]!;
  bucket[SETTLED_AT] = settledBeforeUs ?? settledAtUs;
  if (toJson(maybe) === before) return result;
  bucket[SETTLED_AT] = settledAtUs;
  maybe.committedAtUs = Math.max(pass.nowUs, (maybe.committedAtUs ?? 0) + 1);
  return result;
}
