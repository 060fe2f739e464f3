export {
  BUCKET_CELLS,
  CARRY,
  REFUSED,
  SETTLED_AT,
  SPENT,
  accrualTimeUs,
  accruedIn,
  balance,
  carryOf,
  charge,
  fill,
  fullAtUs,
  newBucket,
  readyAtUs,
  refund,
  restore,
  settle,
  take,
  windowUs,
  type Cells,
} from './bucket';
export {
  nextResetEpochUs,
  periodAt,
  startOfDayMs,
  type Calendar,
  type Period,
  type Resets,
  type Schedule,
} from './calendar';
export {
  changeLimit,
  chargeUnderOldLimit,
  hiddenTokens,
  overflowEndsAtUs,
  refundWithOverflow,
  type Overflow,
} from './change';
export { endsFirst, passesAtUs, type TimedLimit } from './forecast';
export {
  compileLimit,
  sameLimit,
  toMicroseconds,
  toRetryAfterMs,
  type Limit,
  type LimitTerms,
} from './limit';
export { bucketTimes, type BucketTimes } from './timing';
