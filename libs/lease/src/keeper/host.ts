import type { LedgerMessage } from '@spillway/contracts';
import type { BalanceUpdate, KeeperCommand } from '../ledger/balance-updates';

export type VisitResult = BalanceUpdate | 'absent' | 'failed';

/** The keeper's ways to instances, entries and time. Callbacks may come at once, or later. */
export interface KeeperHost {
  /** Monotonic, in whole microseconds. */
  nowUs(): number;
  /** Call `tick` at this time, in place of any earlier request, and never from inside this callback. */
  wakeAt(atUs: number): void;
  /** Messages to one instance keep their order. Any may be lost. */
  send(holder: string, message: LedgerMessage): void;
  /** Runs `applyCommand` on the key's entry, and calls `done` once the change stands. */
  visit(
    policy: string,
    key: string,
    command: KeeperCommand,
    done: (result: VisitResult) => void,
  ): void;
  /** Runs `surveyEntry` on every entry of these policies. It may skip a policy once `found` says false. */
  survey(
    policies: string[],
    found: (policy: string, key: string, update: BalanceUpdate) => boolean,
    done: (isComplete: boolean) => void,
  ): void;
}
