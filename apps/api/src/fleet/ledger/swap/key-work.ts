import { newTurn, type Bookkeeper, type Turn } from '../bookkeeper';
import { present, toJson, type MaybeEntry } from '../stamped-entry';

export interface Step<Result = unknown> {
  /** It may make, change or take away the entry. It runs again if another replica wrote first. */
  run(maybe: MaybeEntry, turn: Turn): Result;
  /** If its write may or may not have been stored, it runs until the store answers. */
  readonly mustFinish?: boolean;
}

export interface Pending {
  readonly step: Step;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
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

export interface Decision {
  /** One for each step. */
  readonly results: unknown[];
  readonly turn: Turn;
  /** Undefined if nothing changed. */
  readonly write: Write | undefined;
}

/** Runs a key's steps on what is stored of it. */
export function decide(
  { address, pending }: KeyWork,
  before: Stored,
  bookkeeper: Bookkeeper,
  nowUs: number,
): Decision {
  const maybe = before === ABSENT ? {} : (JSON.parse(before.json) as MaybeEntry);
  const turn = newTurn(nowUs);
  const results = pending.map(({ step }) => step.run(maybe, turn));
  const stamped = present(maybe);
  const json = toJson(maybe);
  if (json === before.json) return { results, turn, write: undefined };
  const keepUntilUs = stamped
    ? bookkeeper.playToEnd(stamped, address.policy, address.key, nowUs)
    : nowUs;
  return { results, turn, write: { address, before, json, keepUntilUs } };
}
