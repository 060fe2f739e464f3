/** What an instance can say of a call without the network. */
export const LocalResult = {
  admitted: 0,
  /** Too few tokens; the key's `retryAtUs` says until when. */
  empty: 1,
  /** Only the ledger knows. Nothing was charged. */
  unknown: 2,
  admittedInOutage: 3,
  refusedInOutage: 4,
} as const;
export type LocalResult = (typeof LocalResult)[keyof typeof LocalResult];
