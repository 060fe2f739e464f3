import type { AskReason, TrafficClass, Turns } from '@spillway/contracts';
import type { KeyState } from './key-state';
import type { LocalResult } from './outcome';

/** A cost of at most the key's capacity. A call names each key once. */
export interface TokenRequest {
  readonly state: KeyState;
  readonly cost: number;
}

export interface LeaseTakeOptions {
  /**
   * The caller heads a waiting queue. When refused it has a place in the fleet's line, which it
   * keeps by taking again at `retryAtUs` or within `PLACE_RENEWAL_US`, and gives up by `leaveLine`.
   */
  readonly willWait?: boolean;
  /** Where the call stands among those that wait. Unset for a normal priority and no tenant. */
  readonly trafficClass?: TrafficClass | undefined;
  /** Reserve: charge now if the refill covers the cost within this time. For a single request. */
  readonly horizonUs?: number;
  /** Asked once all tokens are in hand. On false nothing is charged, and the call is `withdrawn`. */
  readonly confirm?: () => boolean;
}

export interface TakeResult {
  readonly outcome: Exclude<LocalResult, typeof LocalResult.unknown> | 'withdrawn';
  /** The key that refused. Its `retryAtUs` is set. */
  readonly refusedBy?: KeyState;
  /** For a reservation that must wait: when its work may start. */
  readonly startsAtUs?: number;
  /** Why the call waited for the ledger. Unset if it was decided in process. */
  askedBecause?: AskReason | undefined;
  /** The key of which that is true. */
  askedAbout?: KeyState | undefined;
}

export type OnTakeResult = (result: TakeResult, nowUs: number) => void;

export interface PendingRequest extends TokenRequest {
  readonly call: PendingCall;
  /** In its key's next or current ask. */
  isAsking: boolean;
  /** The ledger's last word was that it had no tokens for it yet, or what it lent did not last. */
  wasShort: boolean;
  /** It costs nothing and the ledger has let it pass, so no lease will ever come for it. */
  isWaived: boolean;
  outcome: LocalResult;
}

export interface PendingCall {
  readonly requests: PendingRequest[];
  readonly willWait: boolean;
  readonly trafficClass: TrafficClass | undefined;
  readonly horizonUs: number | undefined;
  readonly confirm: (() => boolean) | undefined;
  /** It may yet not go ahead, so the ledger must lend its tokens and not charge them. */
  readonly needsEscrow: boolean;
  readonly deadlineUs: number;
  readonly done: OnTakeResult;
  askedBecause: AskReason | undefined;
  askedAbout: KeyState | undefined;
  /** The ledger has answered for one of its keys. */
  wasAnswered: boolean;
  isDecided: boolean;
}

/** The undecided calls on one key. */
export class Callers {
  count = 0;
  /** What they will take, of those that need nothing but these tokens. */
  tokens = 0;
  /** Those for the next ask, in the order in which the ledger is to serve them. */
  waiting: PendingRequest[] | undefined = undefined;
  /** Answers in a row that said to ask again, since tokens are being recalled. */
  polls = 0;
  /** This instance has a place in the fleet's line for the key. */
  isInLine = false;
  /** Whose were the calls last asked for. What the ledger withheld from them says nothing for others. */
  trafficClass: TrafficClass | undefined = undefined;
  /** When, by the last answer, those ahead in line and the first call here will all have been served. */
  turnAtUs = Infinity;
  /** From the last answer: what each tenant has had across the fleet. */
  turns: Turns | undefined = undefined;
}

export function isSameTrafficClass(
  one: TrafficClass | undefined,
  other: TrafficClass | undefined,
): boolean {
  return one?.priority === other?.priority && one?.tenant === other?.tenant;
}
