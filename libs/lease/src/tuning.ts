/** Speed, memory and fairness. No value here can make the fleet admit too much. */
export const TUNING = {
  // The size and life of a lease.
  /** A lease covers this much of recent demand, */
  leaseCoversUs: 250_000,
  /** or this much while all leases together stay under one part in `smallLeaseParts` of the capacity. */
  smallLeaseCoversUs: 3e6,
  smallLeaseParts: 10,
  /** It is at most this many times the demand since the last ask, */
  leaseGrowth: 4,
  /** and one quiet moment shrinks it only to this part of its size. */
  leaseShrink: 0.75,
  /** A crash strands it, so it is at most one part in this many of the capacity, or this much refill. */
  largestLeaseParts: 20,
  largestLeaseRefillUs: 1e6,
  /** It lasts for this many of the key's usual gaps between calls. */
  leaseLifetimeInGaps: 16,
  shortestLeaseUs: 2e6,
  gapSmoothing: 0.25,
  /** The most expensive recent cost fades slowly, so that one cheap call does not shrink the lease. */
  costDecay: 0.9,

  // Reports and batches.
  promptReportUs: 10_000,
  /** A bucket that refills in less than this many of those is reported at once. */
  reportsPerRefill: 20,
  /** Keys that are spent again and again wait longer: this much for each of them, between two bounds. */
  reportPaceUs: 1000,
  pacedReportUs: 100_000,
  slowestReportUs: 1e6,
  /** After this many calls on allowances in one such wait, keys that were spent this lately wait again. */
  busyDraws: 100,
  stillBusyUs: 50_000,
  /** Background asks wait while this many batches are out, so that callers are not stuck behind them. */
  backgroundBatches: 4,
  backgroundBatchSize: 250,
  /** From this many asks on, two batches let this process work on one and the server on the other. */
  splitFromAsks: 32,
  /** Calls that wait for a recall ask again after this, and more slowly after so many times. */
  pollUs: 1000,
  quickPolls: 10,
  slowPollUs: 10_000,
  /** After the ledger has failed to answer for a key, it is left alone for this long. */
  failurePauseUs: 500_000,

  // Cached balances.
  /** "Empty" is trusted this long at most, since a refund elsewhere may end it early. */
  emptyTrustedUs: 1e6,
  /** Tokens withheld for others may be back at any moment. */
  withheldTrustedUs: 100_000,

  // Floods.
  /** A flood ends once a third of the bucket is to spare, and this many calls' worth. */
  plentyCalls: 4,
  /** A pause this long between calls ends a flood, and calls must keep coming this long to be one. */
  floodPauseUs: 100_000,
  floodMeanGapUs: 25_000,
  /** Fetched tokens lie idle for one such gap, so the bucket must take this many gaps to refill. */
  floodGapsPerRefill: 10,
  /** Calls closer together than this count once: tokens fetched for the next burst would lie idle. */
  floodMomentUs: 200,
  /** In a flood, calls that cost this part of the capacity in one moment are a burst, */
  burstPart: 0.1,
  /** which waits for the ledger if this part is due. */
  burstAsksAtPart: 0.25,
  /** The key must have run short this often. With others draining it, this much spent is short. */
  floodTimesShort: 4,
  nearlyEmptyPart: 0.9,
  /** A key that has not run short for this long is no longer short of tokens. */
  shortageLifetimeUs: 1e6,

  // Recalls and the line.
  /** Calls wait for a silent instance's tokens for this part of their time-out, and this long at most. */
  patiencePart: 0.8,
  longestPatienceUs: 1e6,
  /** A recall can be lost between replicas, so an unanswered one is repeated. */
  recallAgainUs: 500_000,
  /** How late an instance may come for the tokens that its place in line keeps for it. */
  placeGraceUs: 100_000,

  // Outages.
  /** No one knows when an outage will end: a refusal names the first, or at most the second. */
  outageRetryUs: 1e6,
  longestOutageRetryUs: 5e6,
  /** Instances return one by one after a restart, so a smaller fleet counts once it has lasted this long. */
  smallerFleetAfterUs: 30e6,
  /** An instance's part of a key's traffic: its decay at each sample, its doubt in calls, its life. */
  shareDecay: 0.95,
  sharePriorCalls: 3,
  shareLifetimeUs: 60e6,

  // The holder's clock and memory.
  /** With an ask in flight the holder wakes this often, which is how it notices its own pauses. */
  watchUs: 50_000,
  /** Lateness up to this is an ordinary timer's; beyond it, the process was not running. */
  timerSlackUs: 20_000,
  housekeepingUs: 250_000,
  /** Each round looks at one part in this many of the keys, in slices that keep the process responsive. */
  sweepParts: 40,
  sweepSlice: 2000,
  /** A quiet key is remembered so that its next call is seen as a second one; briefly among many. */
  rememberUs: 60e6,
  rememberBrieflyUs: 1e6,
  manyKeys: 100_000,
  /** With this many new keys in one round, those that make one call are forgotten once the ledger has it. */
  manyNewKeys: 2500,
  /** Past this many, a call is decided as in an outage rather than queued. */
  maxPendingCalls: 1_000_000,
  /** Asks that the ledger failed to take and that wait to be sent again. The oldest are given up. */
  maxParkedAsks: 50_000,
  /** Keys of one policy that the ledger had no room for. The oldest are forgotten. */
  maxRefusedKeys: 10_000,
  /** Keys of one policy with allowance spending that is not applied. Calls on other keys then ask. */
  maxUnacknowledgedKeys: 20_000,

  // Allowances.
  renewalUs: 2e6,
  /** A first renewal that gets no reply is repeated after this, doubling up to `renewalUs`. */
  joinAgainUs: 250_000,
  /** How long the keeper waits for an instance, beyond two round trips, before it frees the others' parts. */
  confirmPatienceUs: 100_000,
  /** A closed key opens once this part of it is there again, and stays closed at least this long. */
  opensAtPart: 0.9,
  shortestClosureUs: 1e6,
  /** Balances are gathered for this long before they are pushed. */
  pushUs: 20_000,
  keeperSweepUs: 250_000,
  /** Balances a second, times their receivers. Past the first, allowances are withdrawn. */
  duePushesPerSecond: 100_000,
  optionalPushesPerSecond: 20_000,
  /** What one replica tells the keeper beyond what is due. */
  optionalUpdatesPerSecond: 1000,
  /** The keeper's table for one policy, which a newcomer gets in one message. Past these it withdraws. */
  maxWatchedKeys: 50_000,
  maxWatchedCharacters: 2_000_000,
  /** Keys in all policies' tables. */
  maxWatchedKeysInAll: 250_000,
  /** Keys that need not be watched are, while the table is under this part of each bound. */
  optionalTablePart: 0.2,
  /** Whole tables go out at this many keys for each `pushUs`. */
  tableKeysPerPush: 10_000,
  /** How long allowances stay withdrawn, and how long a policy is watched after its last instance left. */
  withdrawalUs: 30e6,
} as const;
