import { balance, carryOf, charge, readyAtUs, refund, settle } from '@spillway/bucket';
import type { Answer, Ask } from '@spillway/contracts';
import { PLACE_RENEWAL_US, RECEIPT_LIFETIME_US } from '../timing';
import { NO_RECALLS, followLimit, newEntry, type LedgerEntry, type LimitInForce } from './entry';
import {
  awaitsRecall,
  extendHold,
  findHold,
  heldTokens,
  openHold,
  recallHolds,
  spendHeld,
  writeOffExpired,
  type Hold,
} from './holds';
import { leaveLine, standInLine, tokensAhead } from './line';
import { chargeOutage } from './outage-debt';
import { noteSpill } from './spill';

export interface AskContext extends LimitInForce {
  /** The asking instance, and the number of the batch that the ask came in. */
  readonly holder: string;
  readonly seq: number;
}

export interface AskResult {
  /** The entry given, changed in place, or a new one. */
  readonly entry: LedgerEntry;
  readonly answer: Answer;
  /** Instances to send a recall for this key. */
  recalls: readonly string[];
}

/** In a flood, a lease whose holder has said nothing for this long is idle. */
const IDLE_LEASE_US = 100_000;
/** How late an instance may come for the tokens that its place in line keeps for it. */
const PLACE_GRACE_US = 100_000;

/** The ledger: the same entry, ask and context always give the same result. */
export function applyAsk(
  stored: LedgerEntry | undefined,
  ask: Ask,
  context: AskContext,
): AskResult {
  const { holder, seq, nowUs } = context;
  const entry = stored ?? newEntry(context.limit, nowUs);
  const countedSeq = findHold(entry, holder)?.seq ?? -1;
  // Overtaken by its own retry, on a connection that no one reads any more.
  if (seq < countedSeq) return { entry, answer: { failed: true }, recalls: NO_RECALLS };

  const result: AskResult = { entry, answer: {}, recalls: followLimit(entry, context) };
  entry.plan = ask.plan;
  const isRetry = seq === countedSeq;
  bookLease(entry, ask, context, isRetry);
  writeOffExpired(entry, nowUs);
  noteSpill(entry, nowUs);
  if (!isRetry) bookAdjustments(entry, ask, context);
  if (!isRetry && serveCalls(result, ask, context)) topUp(result, ask, context);
  describe(result, ask, context, stored !== undefined);
  return result;
}

function bookLease(entry: LedgerEntry, ask: Ask, context: AskContext, isRetry: boolean): void {
  const hold = findHold(entry, context.holder);
  if (!hold) return;
  const spent = isRetry ? 0 : Math.min(ask.spent ?? 0, hold.tokens);
  if (spent > 0) spendHeld(entry, hold, spent, context.nowUs - (ask.spentAgoUs ?? 0));
  hold.tokens = Math.min(hold.tokens, ask.keep ?? 0);
  hold.seq = context.seq;
  hold.askedAtUs = context.nowUs;
  if (!isRetry) hold.receiptUntilUs = 0;
  if (hold.tokens === 0) hold.recalledAtUs = hold.outdated = undefined;
}

function bookAdjustments(entry: LedgerEntry, ask: Ask, context: AskContext): void {
  if (!ask.outageSpent && !ask.extra && !ask.refund) return;
  const { bucket, limit } = entry;
  const { nowUs } = context;
  if (ask.outageSpent) chargeOutage(entry, ask.outageSpent, ask.outageUs ?? 0, nowUs);
  if (ask.extra) {
    charge(bucket, 0, limit, ask.extra, nowUs);
    entry.total += ask.extra;
  }
  if (ask.refund && nowUs < (ask.windowEndsUs ?? Infinity)) {
    refund(bucket, 0, limit, ask.refund, nowUs);
  }
  holdOf(entry, context).receiptUntilUs = nowUs + RECEIPT_LIFETIME_US;
}

/** Serves the waiting calls in order, and says whether that was all of them. */
function serveCalls(result: AskResult, ask: Ask, context: AskContext): boolean {
  const { entry, answer } = result;
  const { holder, nowUs } = context;
  const calls = ask.calls;
  if (!calls?.length) {
    if (!ask.inLine) leaveLine(entry, holder);
    return true;
  }

  const ahead = tokensAhead(entry, holder, nowUs);
  const free = balance(entry.bucket, 0, entry.limit, nowUs) - heldTokens(entry) - ahead;
  let served = 0;
  let tokens = 0;
  while (served < calls.length && tokens + calls[served]! <= free) tokens += calls[served++]!;
  if (served > 0) {
    answer.served = served;
    if (ask.escrow) lend(entry, tokens, context);
    else chargeCalls(entry, tokens, nowUs);
    leaveLine(entry, holder);
  }
  if (served < calls.length) handleShortfall(result, ask, calls.slice(served), context);
  return served === calls.length;
}

function handleShortfall(
  result: AskResult,
  ask: Ask,
  unserved: number[],
  context: AskContext,
): void {
  const { entry, answer } = result;
  const { bucket, limit } = entry;
  const { holder, nowUs } = context;
  const cost = unserved[0]!;
  const ahead = tokensAhead(entry, holder, nowUs);
  const own = findHold(entry, holder)?.tokens ?? 0;
  const elsewhere = heldTokens(entry) - own;
  const unclaimed = balance(bucket, 0, limit, nowUs) - own - ahead;
  const leasesMatter = elsewhere > 0 && (cost <= unclaimed || Boolean(ask.horizonUs));
  const withheld = ahead + (leasesMatter ? elsewhere : 0);
  if (withheld > 0) answer.withheld = withheld;

  if (leasesMatter) {
    recall(result, context, Infinity);
    if (awaitsRecall(entry, nowUs)) {
      answer.recalling = true;
      // The place keeps what comes back from being leased out again before this instance returns.
      const tokens = Math.min(
        unserved.reduce((sum, each) => sum + each),
        Math.max(0, unclaimed),
      );
      return standInLine(entry, { holder, tokens, expiresAtUs: nowUs + PLACE_GRACE_US });
    }
  }
  if (ask.horizonUs) reserve(result, unserved, withheld, nowUs + ask.horizonUs, nowUs);
  if (!ask.inLine) return leaveLine(entry, holder);
  const dueUs = Math.min(readyAtUs(bucket, 0, limit, cost + withheld), nowUs + PLACE_RENEWAL_US);
  standInLine(entry, { holder, tokens: cost, expiresAtUs: dueUs + PLACE_GRACE_US });
}

/** Charges ahead of the refill. A quota cannot: its reset would wipe the debt out. */
function reserve(
  result: AskResult,
  costs: number[],
  withheld: number,
  byUs: number,
  nowUs: number,
): void {
  const { entry, answer } = result;
  const { bucket, limit } = entry;
  if (limit.resets !== null) return;
  for (const cost of costs) {
    if (cost + heldTokens(entry) > limit.capacity) return;
    if (readyAtUs(bucket, 0, limit, cost + withheld) > byUs) return;
    chargeCalls(entry, cost, nowUs);
    answer.served = (answer.served ?? 0) + 1;
  }
}

/** Lends half of what is free at most, so that the next to ask finds some too. A flood takes all. */
function topUp(result: AskResult, ask: Ask, context: AskContext): void {
  if (!ask.want) return;
  const { entry } = result;
  const { holder, nowUs } = context;
  if (findHold(entry, holder)?.recalledAtUs !== undefined) return;
  const kept = Math.min(ask.keep ?? 0, findHold(entry, holder)?.tokens ?? 0);
  const least = (ask.unit ?? 1) - kept;
  const promised = heldTokens(entry) + tokensAhead(entry, undefined, nowUs);
  const free = balance(entry.bucket, 0, entry.limit, nowUs) - promised;
  const offered = ask.flooded ? free : Math.min(free, Math.max(least, Math.ceil(free / 2)));
  const tokens = Math.min(ask.want - kept, offered);
  if (tokens > 0 && tokens >= least) lend(entry, tokens, context);
  if (ask.flooded && tokens < ask.want - kept) recall(result, context, nowUs - IDLE_LEASE_US);
}

function describe(result: AskResult, ask: Ask, context: AskContext, hasHistory: boolean): void {
  const { entry, answer } = result;
  const hold = findHold(entry, context.holder);
  if (hold && hold.tokens > 0) {
    extendHold(hold, ask.lifetimeUs ?? 0, context.nowUs);
    answer.held = hold.tokens;
    if (hold.recalledAtUs !== undefined) answer.recalled = true;
  }
  answer.spent = settle(entry.bucket, 0, entry.limit, context.nowUs);
  const carry = carryOf(entry.bucket, 0);
  if (carry > 0) answer.carry = carry;
  if (hasHistory || answer.held) {
    answer.total = entry.total;
    answer.bornUs = entry.bornUs;
  }
}

function chargeCalls(entry: LedgerEntry, tokens: number, nowUs: number): void {
  charge(entry.bucket, 0, entry.limit, tokens, nowUs);
  entry.total += tokens;
}

function lend(entry: LedgerEntry, tokens: number, context: AskContext): void {
  holdOf(entry, context).tokens += tokens;
}

function holdOf(entry: LedgerEntry, { holder, seq, nowUs }: AskContext): Hold {
  return findHold(entry, holder) ?? openHold(entry, holder, seq, nowUs);
}

function recall(result: AskResult, { holder, nowUs }: AskContext, idleSinceUs: number): void {
  const recalled = recallHolds(result.entry, nowUs, idleSinceUs, holder);
  if (recalled.length > 0) result.recalls = [...result.recalls, ...recalled];
}
