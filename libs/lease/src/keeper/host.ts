import type { LedgerMessage } from '@spillway/contracts';
import type { KeyNews, Order } from '../ledger/news';

export type VisitResult = KeyNews | 'absent' | 'failed';

/** The keeper's ways to instances, entries and time. Callbacks may come at once, or later. */
export interface KeeperHost {
  /** Monotonic, in whole microseconds. */
  nowUs(): number;
  /** Call `tick` at this time, in place of any earlier request, and never from inside this callback. */
  wakeAt(atUs: number): void;
  /** Messages to one instance keep their order. Any may be lost. */
  send(holder: string, message: LedgerMessage): void;
  /** Runs `applyOrder` on the key's entry, and calls `done` once the change stands. */
  visit(policy: string, key: string, order: Order, done: (result: VisitResult) => void): void;
  /** Runs `surveyEntry` on every entry of these policies. It may skip a policy once `found` says false. */
  survey(
    policies: string[],
    found: (policy: string, key: string, news: KeyNews) => boolean,
    done: (isComplete: boolean) => void,
  ): void;
}
