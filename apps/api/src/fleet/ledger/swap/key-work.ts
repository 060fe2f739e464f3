import type { Ask } from '@spillway/contracts';
import type { AlikeAsks } from '../alike-asks';
import { newPass, type EntryUpdater, type LedgerPass } from '../entry-updater';
import { present, toJson, type MaybeEntry } from '../stamped-entry';

export interface Step<Result = unknown> {
  /** It may make, change or take away the entry. It runs again if another replica wrote first. */
  run(maybe: MaybeEntry, pass: LedgerPass): Result;
  /** If its write may or may not have been stored, it runs until the store answers. */
  readonly mustFinish?: boolean;
  /** For an ask on a key with no entry: one that has the same effect, and what compared them. */
  example?(nowUs: number): Ask | undefined;
  readonly alike?: AlikeAsks | undefined;
  /** It would make an entry if there were none, so the swap would show up a wrong guess of that. */
  createsEntry?(): boolean;
}

export interface Pending {
  readonly step: Step;
  resolve(result: never): void;
  reject(error: unknown): void;
  deadlineMs: number;
}

export interface KeyAddress {
  /** Tells keys apart in the store. */
  readonly name: string;
  readonly policy: string;
  readonly key: string;
  /** Queues take turns, so that a long one holds no other up. */
  readonly queue: string;
}

/** All that waits for one key. */
export interface KeyWork {
  readonly address: KeyAddress;
  pending: Pending[];
  /** It has been decided before, on what turned out not to be stored. */
  isRetry?: boolean;
}

/** What a store has of a key. Both are '' if it has nothing. */
export interface Stored {
  readonly revision: string;
  readonly json: string;
}
export const ABSENT: Stored = { revision: '', json: '' };

export interface Write {
  readonly address: KeyAddress;
  readonly before: Stored;
  /** '' deletes. */
  readonly json: string;
  /** When the store may drop it. Infinity for never. */
  readonly keepUntilUs: number;
}

export interface KeyOutcome {
  /** One for each step. */
  readonly results: unknown[];
  readonly pass: LedgerPass;
  /** Undefined if nothing changed. */
  readonly write: Write | undefined;
}

/** A store that several servers may write at once: Redis, or the database. */
export interface SwapStore {
  read(addresses: KeyAddress[]): Promise<{ nowUs: number; stored: Stored[] }>;
  /** Writes each key unless someone else has since it was read. Returns the positions of the others. */
  swap(writes: Write[], readAtUs: number): Promise<number[]>;
}

/** Decides the keys of one round, which all have one time. */
export class SwapRound {
  private readonly byExample = new Map<Ask, KeyOutcome>();

  constructor(
    private readonly updater: EntryUpdater,
    private readonly nowUs: number,
  ) {}

  decide(work: KeyWork, before: Stored): KeyOutcome {
    const { address, pending } = work;
    const step = before === ABSENT && pending.length === 1 ? pending[0]!.step : undefined;
    const example = step?.example?.(this.nowUs);
    const known = example && this.byExample.get(example);
    if (known) return forAnotherKey(known, address);
    const decision = decide(work, before, this.updater, this.nowUs);
    if (example) {
      const updates = decision.pass.updates.filter(({ update }) =>
        step!.alike!.isWorthRepeating(update),
      );
      this.byExample.set(example, { ...decision, pass: { ...decision.pass, updates } });
    }
    return decision;
  }
}

function forAnotherKey({ results, pass, write }: KeyOutcome, address: KeyAddress): KeyOutcome {
  if (pass.updates.length > 0) {
    pass = { ...pass, updates: pass.updates.map((keyed) => ({ ...keyed, key: address.key })) };
  }
  return { results, pass, write: write && { ...write, address } };
}

/** Runs a key's steps on what is stored of it. */
function decide(
  { address, pending }: KeyWork,
  before: Stored,
  updater: EntryUpdater,
  nowUs: number,
): KeyOutcome {
  const maybe = before === ABSENT ? {} : (JSON.parse(before.json) as MaybeEntry);
  const pass = newPass(nowUs);
  const results = pending.map(({ step }) => step.run(maybe, pass));
  const stamped = present(maybe);
  const json = toJson(maybe);
  if (json === before.json) return { results, pass, write: undefined };
  const keepUntilUs = stamped
    ? updater.playToEnd(stamped, address.policy, address.key, nowUs)
    : nowUs;
  return { results, pass, write: { address, before, json, keepUntilUs } };
}
