import { balance, carryOf, charge, readyAtUs, settle } from '@spillway/bucket';
import { DEFAULT_PATIENCE_US, type Answer, type Ask } from '@spillway/contracts';
import { isQuota } from '../quota';
import { SAFETY } from '../safety';
import { TUNING } from '../tuning';
import { applyReport } from './apply-report';
import { awaitsClosure, close, closeIfLow, hasAllowances, keptBack } from './closure';
import { NO_RECALLS, followLimit, newEntry, type AskContext, type LedgerEntry } from './entry';
import { awaitsRecall, extendHold, findHold, heldTokens, holdOf, recallHolds } from './holds';
import {
  leaveLine,
  noteServed,
  othersInLine,
  standInLine,
  tokensAhead,
  type Asker,
} from './wait-queue';

export interface AskResult {
  /** The entry given, changed in place, or a new one. */
  readonly entry: LedgerEntry;
  readonly answer: Answer;
  /** Instances to send a recall for this key. */
  recalls: readonly string[];
}

/** The ledger: the same entry, ask and context always give the same result. */
export function applyAsk(
  stored: LedgerEntry | undefined,
  ask: Ask,
  context: AskContext,
): AskResult {
  const entry = stored ?? newEntry(context);
  const result: AskResult = { entry, answer: {}, recalls: NO_RECALLS };
  const countedSeq = findHold(entry, context.holder)?.seq ?? -1;
  // Overtaken by a later ask, whose answer is the one that the instance goes by.
  if (context.seq < countedSeq) return result;

  result.recalls = followLimit(entry, context);
  entry.plan = ask.plan;
  const isRetry = context.seq === countedSeq;
  applyReport(entry, ask, context, isRetry);
  if (!isRetry && serveCalls(result, ask, context)) topUp(entry, ask, context);
  closeIfLow(entry, keptBack(entry, context), context);
  describe(result, ask, context, stored !== undefined);
  return result;
}

/** Tokens that are neither leased, kept back for allowances, nor due to those ahead of `asker`. */
function freeTokens(entry: LedgerEntry, asker: Asker | undefined, context: AskContext): number {
  const { nowUs } = context;
  const spokenFor = heldTokens(entry) + keptBack(entry, context) + tokensAhead(entry, asker, nowUs);
  return balance(entry.bucket, 0, entry.limit, nowUs) - spokenFor;
}

/** Serves the waiting calls in order, and says whether that was all of them. */
function serveCalls(result: AskResult, ask: Ask, context: AskContext): boolean {
  const { entry, answer } = result;
  const { holder } = context;
  const calls = ask.calls;
  if (!calls?.length) {
    if (!ask.inLine) leaveLine(entry, holder);
    return true;
  }

  const asker = { holder, priority: ask.priority, tenant: ask.tenant };
  const free = freeTokens(entry, asker, context);
  let served = 0;
  let tokens = 0;
  while (served < calls.length && tokens + calls[served]! <= free) tokens += calls[served++]!;
  if (served > 0) {
    answer.served = served;
    if (ask.escrow) holdOf(entry, context).tokens += tokens;
    else chargeCalls(entry, tokens, context);
    noteServed(entry, asker, tokens);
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
  const asker = { holder, priority: ask.priority, tenant: ask.tenant };
  const ahead = tokensAhead(entry, asker, nowUs);
  if (entry.turns && othersInLine(entry, holder).length > 0) answer.turns = entry.turns;
  const own = findHold(entry, holder)?.tokens ?? 0;
  const kept = keptBack(entry, context);
  const elsewhere = heldTokens(entry) - own + kept;
  const unclaimed = balance(bucket, 0, limit, nowUs) - own - ahead;
  const recallHelps = elsewhere > 0 && (cost <= unclaimed || Boolean(ask.horizonUs));
  const withheld = ahead + (recallHelps ? elsewhere : 0);
  if (withheld > 0) answer.withheld = withheld;
  if (kept > 0) close(entry, nowUs);

  if (recallHelps) {
    const recalled = recallHolds(entry, nowUs, holder);
    if (recalled.length > 0) result.recalls = [...result.recalls, ...recalled];
    // An instance that has been silent for longer than the calls can wait is not waited for.
    const sinceUs = nowUs - (ask.patienceUs ?? DEFAULT_PATIENCE_US);
    if (awaitsRecall(entry, sinceUs) || (kept > 0 && awaitsClosure(entry, sinceUs))) {
      answer.recalling = true;
      // The place keeps what comes back from being leased out again before this instance returns.
      const tokens = Math.min(
        unserved.reduce((sum, each) => sum + each),
        Math.max(0, unclaimed),
      );
      return standInLine(entry, { ...asker, tokens, expiresAtUs: nowUs + TUNING.placeGraceUs });
    }
  }
  if (ask.horizonUs) reserve(result, unserved, withheld, nowUs + ask.horizonUs, context);
  if (!ask.inLine) return leaveLine(entry, holder);
  const readyUs = readyAtUs(bucket, 0, limit, cost + withheld);
  const dueUs = Math.min(readyUs, nowUs + SAFETY.placeRenewalUs);
  standInLine(entry, { ...asker, tokens: cost, expiresAtUs: dueUs + TUNING.placeGraceUs });
}

/** Charges ahead of the refill. A quota cannot: its reset would wipe the debt out. */
function reserve(
  { entry, answer }: AskResult,
  costs: number[],
  withheld: number,
  byUs: number,
  context: AskContext,
): void {
  const { bucket, limit } = entry;
  if (limit.resets !== null) return;
  for (const cost of costs) {
    if (cost + heldTokens(entry) + keptBack(entry, context) > limit.capacity) return;
    if (readyAtUs(bucket, 0, limit, cost + withheld) > byUs) return;
    chargeCalls(entry, cost, context);
    answer.served = (answer.served ?? 0) + 1;
  }
}

/** Lends half of what is free at most, so that the next to ask finds some too. A flood takes all. */
function topUp(entry: LedgerEntry, ask: Ask, context: AskContext): void {
  if (!ask.want) return;
  const hold = findHold(entry, context.holder);
  if (hold?.recalledAtUs !== undefined) return;
  const inHand = Math.min(ask.keep ?? 0, hold?.tokens ?? 0);
  const least = (ask.unit ?? 1) - inHand;
  const free = freeTokens(entry, undefined, context);
  const offered = ask.flooded ? free : Math.min(free, Math.max(least, Math.ceil(free / 2)));
  const tokens = Math.min(ask.want - inHand, offered);
  if (tokens > 0 && tokens >= least) holdOf(entry, context).tokens += tokens;
}

function describe(result: AskResult, ask: Ask, context: AskContext, hasHistory: boolean): void {
  const { entry, answer } = result;
  const hold = findHold(entry, context.holder);
  if (hold && hold.tokens > 0) {
    extendHold(hold, ask.lifetimeUs ?? 0, context.nowUs);
    answer.held = hold.tokens;
    if (hold.recalledAtUs !== undefined) answer.recalled = true;
  }
  if (entry.closure && hasAllowances(entry, context)) answer.closed = true;
  answer.spent = settle(entry.bucket, 0, entry.limit, context.nowUs);
  const carry = carryOf(entry.bucket, 0);
  if (carry > 0) answer.carry = carry;
  if (hasHistory || answer.held) {
    answer.total = entry.total;
    answer.bornUs = entry.bornUs;
  }
}

function chargeCalls(entry: LedgerEntry, tokens: number, context: AskContext): void {
  const { bucket, limit } = entry;
  charge(bucket, 0, limit, tokens, context.nowUs);
  entry.total += tokens;
  if (isQuota(limit)) holdOf(entry, context).charged = [tokens, carryOf(bucket, 0)];
}
