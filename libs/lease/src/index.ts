export { LeaseHolder, type LeaseHolderOptions } from './holder/lease-holder';
export type { KeyState } from './holder/key-state';
export { PendingAdjustments } from './holder/pending-adjustments';
export { LocalResult } from './holder/outcome';
export type { TokenRequest, LeaseTakeOptions, TakeResult } from './holder/pending-call';
export type { LeaseObserver, PolicyLeases } from './holder/policy-leases';
export { AllowanceKeeper } from './keeper/allowance-keeper';
export { UpdateFilter } from './keeper/budget';
export type { KeeperHost, VisitResult } from './keeper/host';
export { KeyMap } from './key-map';
export { applyAsk, type AskResult } from './ledger/apply-ask';
export {
  advanceEntry,
  copyNewEntry,
  forgettableAtUs,
  isCopyable,
  refillEntry,
  type AllowanceContext,
  type AskContext,
  type LedgerEntry,
  type LimitInForce,
} from './ledger/entry';
export {
  applyCommand,
  surveyEntry,
  takeUpdate,
  type BalanceUpdate,
  type KeeperCommand,
} from './ledger/balance-updates';
export { isQuota } from './quota';
export { ALLOWANCE_LAPSE_US, PLACE_RENEWAL_US } from './safety';
