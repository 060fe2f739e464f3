// The promises that can be checked on any run, from what its calls saw.
import { SPENT, balance, charge, compileLimit, newBucket, type LimitTerms } from '@spillway/bucket';
import { allowanceOf } from '@spillway/contracts';
import { LocalResult } from '../holder/outcome';
import { SAFETY } from '../safety';
import { TUNING } from '../tuning';
import { DEFAULT_DELAY_US, type SimulatedFleet } from './fleet';
import { PARENT_KEY, TIMEOUT_US, type SimulatedCall } from './instance';
import { byKey, isAdmitted, overshootOf, tokensOf } from './measure';
import { steadySupply, suppliedBetween, type TokenBound } from './overshoot';
import { STORE_DELAY_US } from './replicas';
import { PARENT_POLICY, POLICY } from './server';

export type PromiseName =
  | 'never too many'
  | 'hardly ever too few'
  | 'no rejection inside the limit'
  | 'decided in process'
  | 'remaining is a tenth too high at most'
  | 'remaining is exact when quiet'
  | 'a quota is charged what was admitted'
  | 'never stuck'
  | 'converges';

export interface Breach<Name> {
  readonly promise: Name;
  readonly detail: string;
}

/** The promises that applied to a run, and those of them that it broke. */
export class PromiseReport<More extends string = never> {
  readonly checked = new Set<PromiseName | More>();
  readonly breaches: Breach<PromiseName | More>[] = [];

  check(promise: PromiseName | More, holds: boolean, detail: string): void {
    this.checked.add(promise);
    if (!holds) this.breaches.push({ promise, detail });
  }
}

/** Calls that ended this recently are in flight: gathered for a report or a push, or on their way. */
const GATHERING_US = 30_000;
const QUIET_GAP_US = 250_000;
/** A fleet is quiet up to this many calls a second. */
const QUIET_CALLS_PER_SECOND = 20;

export function checkBound(fleet: SimulatedFleet, findings: PromiseReport<string>): void {
  const { parent, onOutage } = fleet.options;
  const check = (policy: string, calls: SimulatedCall[], supply: TokenBound): void => {
    const lost = new Set(calls.filter((call) => isLost(call, policy, fleet)));
    const counted = calls.filter((call) => !lost.has(call));
    const overshoot = overshootOf(counted, withForgotten(fleet, supply));
    findings.check('never too many', overshoot === 0, `${policy}: ${overshoot} tokens over`);
    checkLoss([...lost], policy, supply, findings);
  };
  check(POLICY, fleet.calls, supplyOf(fleet));
  const onParent = (call: SimulatedCall): SimulatedCall => ({ ...call, key: PARENT_KEY });
  if (parent) check(PARENT_POLICY, fleet.calls.map(onParent), steadySupply(parent));
  if (onOutage === 'deny' || !fleet.hasHadFaults) {
    const unbacked = fleet.calls.some(({ outcome }) => outcome === LocalResult.admittedInOutage);
    findings.check('never too many', !unbacked, 'a call passed as in an outage');
  }
}

/** A fault kept its report from the ledger for longer than the ledger is bound to wait. */
function isLost(
  { unsecured, endUs }: SimulatedCall,
  policy: string,
  fleet: SimulatedFleet,
): boolean {
  const spending = unsecured?.[policy];
  if (!spending || !fleet.hasHadFaults) return false;
  const { dueAtUs, appliedAtUs } = spending;
  return endUs! <= dueAtUs && dueAtUs <= Math.min(appliedAtUs, fleet.timeline.nowUs);
}

/** What one instance has spent of a key and the ledger has not heard is one allowance at most. */
function checkLoss(
  lost: SimulatedCall[],
  policy: string,
  supply: TokenBound,
  findings: PromiseReport<string>,
): void {
  const drawn = lost.filter((call) => call.unsecured![policy]!.source === 'allowance');
  for (const calls of byKey(drawn.map((it) => ({ ...it, key: `${it.instance.id} ${it.key}` })))) {
    let unheard: SimulatedCall[] = [];
    for (const call of calls) {
      unheard = [...unheard.filter((it) => it.unsecured![policy]!.appliedAtUs > call.endUs!), call];
      if (tokensOf(unheard) <= allowanceOf(supply.capacityAt(call.endUs!), 1)) continue;
      return findings.check('never too many', false, `${tokensOf(unheard)} tokens were unheard of`);
    }
  }
}

function supplyOf({ limits, adoptions, options }: SimulatedFleet): TokenBound {
  // What the smaller plan cannot hold refills beside the bucket, as in any bucket that is lowered.
  const { plan, limit } = options;
  if (plan) return steadySupply({ ...plan, refill: plan.refill + limit.refill });
  if (limits.length === 1) return steadySupply(limit);
  return {
    // Instances hear of a change one by one, and until then go by the limit that they know.
    capacityAt(atUs) {
      const known = new Map<object, number>();
      for (const adoption of adoptions) {
        if (adoption.atUs <= atUs) known.set(adoption.instance, adoption.limit.capacity);
      }
      const { capacity } = limits.findLast(({ fromUs }) => fromUs <= atUs)!.limit;
      return Math.max(capacity, ...known.values());
    },
    suppliedBy(atUs) {
      let supplied = 0;
      limits.forEach(({ fromUs, limit }, index) => {
        if (fromUs > atUs) return;
        const untilUs = Math.min(atUs, limits[index + 1]?.fromUs ?? Infinity);
        const raise = limit.capacity - (limits[index - 1] ?? { limit }).limit.capacity;
        supplied += suppliedBetween(limit, fromUs, untilUs) + Math.max(0, raise);
      });
      return supplied;
    },
  };
}

/** What a killed ledger forgot can be had again, and leases that it forgot can still be spent. */
function withForgotten({ forgotten }: SimulatedFleet, supply: TokenBound): TokenBound {
  const forgottenBy = (atUs: number): number =>
    forgotten.reduce((sum, loss) => sum + (loss.atUs <= atUs ? loss.tokens : 0), 0);
  return {
    suppliedBy: (atUs) => supply.suppliedBy(atUs) + forgottenBy(atUs),
    capacityAt: (atUs) =>
      supply.capacityAt(atUs) + forgottenBy(atUs) - forgottenBy(atUs - SAFETY.longestLeaseUs),
  };
}

/** For a run with one limit and no faults. The truth is one bucket, charged with what was admitted. */
export function checkRemaining(fleet: SimulatedFleet, findings: PromiseReport<string>): void {
  const { delayUs = DEFAULT_DELAY_US, limit: terms } = fleet.options;
  const inFlightUs = GATHERING_US + 8 * (delayUs + STORE_DELAY_US);
  const admitted = fleet.calls.filter(isAdmitted).sort((a, b) => a.endUs! - b.endUs!);
  const isQuiet = fleet.calls.every(
    ({ startUs }, at, calls) =>
      at < QUIET_CALLS_PER_SECOND || startUs - calls[at - QUIET_CALLS_PER_SECOND]!.startUs > 1e6,
  );
  let [worst, inexact] = [-Infinity, 0];
  for (const calls of byKey(admitted)) {
    const [heard, least, most] = [new Truth(terms), new Truth(terms), new Truth(terms)];
    calls.forEach((call, at) => {
      const { endUs = 0, remaining = 0, isInformed } = call;
      const heardLeft = heard.left(calls, endUs - inFlightUs, endUs);
      if (isInformed) worst = Math.max(worst, remaining - heardLeft);
      const isAlone = [calls[at - 1], calls[at + 1]].every(
        (other) => !other || Math.abs(endUs - other.endUs!) >= QUIET_GAP_US,
      );
      if (!isQuiet || !isInformed || !isAlone) return;
      // A report dates all its spending by the last of it, so the refill may start that much late.
      const [low, high] = [
        least.left(calls, endUs, endUs),
        most.left(calls, endUs, endUs + inFlightUs),
      ];
      const slack = Math.ceil(suppliedBetween(terms, 0, inFlightUs + TUNING.pacedReportUs));
      findings.checked.add('remaining is exact when quiet');
      if (remaining > high || remaining < low - slack) inexact++;
    });
  }
  if (worst === -Infinity) return;
  const holds = worst <= terms.capacity / SAFETY.remainingParts;
  findings.check('remaining is a tenth too high at most', holds, `it was ${worst} too high`);
  if (inexact > 0) findings.check('remaining is exact when quiet', false, `${inexact} were not`);
}

/** One bucket that is charged with calls in the order of their ends. */
class Truth {
  private readonly limit;
  private readonly bucket;
  private next = 0;

  constructor(terms: LimitTerms) {
    this.limit = compileLimit(terms);
    this.bucket = newBucket(this.limit, 0);
  }

  /** Its balance at `atUs`, counting the calls that had ended by `byUs`, which must not go back. */
  left(calls: readonly SimulatedCall[], byUs: number, atUs: number): number {
    for (let call; (call = calls[this.next]) && call.endUs! <= byUs; this.next++) {
      charge(this.bucket, 0, this.limit, call.cost, call.endUs!);
    }
    return Math.max(0, balance([...this.bucket], 0, this.limit, atUs));
  }
}

/**
 * For a quota that has not reset, once all is quiet. Each key's balance is what the instances
 * admitted. A dead one's unreported calls are not charged, and those that it was asking for may be.
 */
export function checkBooks(fleet: SimulatedFleet, findings: PromiseReport<string>): void {
  for (const calls of byKey(fleet.calls)) {
    const entry = fleet.server.entries.get(`${POLICY} ${calls[0]!.key}`);
    const charged = (entry?.bucket[SPENT] ?? 0) + (entry?.overflow?.tokens ?? 0);
    const admitted = tokensOf(calls.filter(isAdmitted));
    const ofTheDead = calls.filter(({ instance }) => !instance.isAlive && fleet.hasHadFaults);
    const unreported = ofTheDead.filter(
      (call) =>
        call.unsecured?.[POLICY]?.appliedAtUs === Infinity ||
        call.outcome === LocalResult.admittedInOutage,
    );
    const unanswered = ofTheDead.filter(
      (call) => call.askedBecause && call.outcome !== LocalResult.admitted,
    );
    const pending = ofTheDead.filter(({ outcome }) => outcome === undefined);
    const [least, most] = [
      admitted - tokensOf(unreported),
      admitted + tokensOf([...unanswered, ...pending]),
    ];
    const detail = `${charged} tokens were charged, and ${admitted} admitted`;
    findings.check(
      'a quota is charged what was admitted',
      charged >= least && charged <= most,
      detail,
    );
  }
}

export function checkNeverStuck(
  calls: readonly SimulatedCall[],
  findings: PromiseReport<string>,
): void {
  const stuck = calls.find(({ instance, startUs, endUs }) => {
    if (endUs === undefined) return instance.isAlive;
    const pausedUs = instance.pauses.reduce(
      (sum, [fromUs, untilUs]) =>
        sum + Math.max(0, Math.min(untilUs, endUs) - Math.max(fromUs, startUs)),
      0,
    );
    return endUs - startUs - pausedUs > TIMEOUT_US * 1.01;
  });
  const detail = `a call made at ${stuck?.startUs} µs ended at ${stuck?.endUs}`;
  findings.check('never stuck', !stuck, detail);
}
