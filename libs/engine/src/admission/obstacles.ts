// Every reason why a call may not go ahead. Nothing here charges or counts.
import { endsFirst, readyAtUs } from '@spillway/bucket';
import type { RejectionReason } from '@spillway/contracts';
import type { Bucket, Intent } from '../tokens/token-source';
import type { Call } from './call';
import type { Claim } from './claim';
import type { Obstacle } from './obstacle';

/** No one can know when a slot will be released, and `null` would say that waiting cannot help. */
const CONCURRENCY_RETRY_US = 1e6;

/** Too few tokens until `readyAtUs`. `inOutage`: `onOutage` said so, not the bucket. */
export interface Shortage {
  readonly readyAtUs: number;
  readonly inOutage: boolean;
}

export interface Survey {
  obstacle: Obstacle | undefined;
  /** Some claims cannot be decided without the ledger. */
  mustAsk: boolean;
  /** When a reservation's work may start, as far as is known in process. */
  startsAtUs: number;
}

/** Looks at each claim, and finds the obstacle that counts. */
export function survey(call: Call, claims: readonly Claim[], nowUs: number): Survey {
  let worst: Obstacle | undefined;
  let mustAsk = false;
  let mustRenewPlace = false;
  let isPaused = false;
  let startsAtUs = nowUs;
  for (const claim of claims) {
    const bucket = claim.look(nowUs);
    const impossible = findImpossible(claim);
    if (impossible) return { obstacle: impossible, mustAsk, startsAtUs };
    const shortage = findShortage(call, claim, bucket, nowUs);
    const pausedUntilUs = claim.policy.pausedUntilUs(claim.key);
    if (pausedUntilUs > nowUs) {
      const readyAtUs = Math.max(
        pausedUntilUs,
        (shortage !== 'unknown' && shortage?.readyAtUs) || 0,
      );
      startsAtUs = Math.max(startsAtUs, readyAtUs);
      isPaused = true;
      worst = worseOf(worst, judgePause(call, claim, readyAtUs, nowUs));
    } else if (shortage === 'unknown') {
      mustAsk = true;
      mustRenewPlace ||= claim.place !== undefined;
    } else if (shortage) {
      startsAtUs = Math.max(startsAtUs, shortage.readyAtUs);
      if (canReserve(call, claim, shortage, nowUs)) claim.waitedFor = 'tokens';
      else worst = worseOf(worst, judge(call, claim, shortage));
    }
  }
  // The same call passes only when every one of its buckets is ready.
  if (worst?.refusal) worst = { ...worst, readyAtUs: startsAtUs };
  // A call leaves its queue for another only once the ledger has had its say.
  else if (mustRenewPlace && !isPaused) worst = undefined;
  worst ??= call.takesSlots
    ? findFullSlots(call, claims, nowUs)
    : findLapsedQuota(claims, startsAtUs);
  return { obstacle: worst, mustAsk, startsAtUs };
}

/** No amount of refill lets the call pass. */
export function findImpossible(claim: Claim): Obstacle | undefined {
  const { capacity } = claim.terms.limit;
  if (capacity > 0 && claim.cost <= capacity) return undefined;
  const refusal = capacity === 0 ? 'blocked' : 'too-costly';
  return { claim, refusal, readyAtUs: Infinity, cause: 'tokens' };
}

function findFullSlots(call: Call, claims: readonly Claim[], nowUs: number): Obstacle | undefined {
  const claim = claims.find((each) => each.slotsAreFull);
  if (!claim) return undefined;
  const { policy, ticket, place } = claim;
  const retry = { claim, readyAtUs: nowUs + CONCURRENCY_RETRY_US, cause: 'concurrency' } as const;
  if (ticket?.inOutage && policy.current.onOutage === 'deny')
    return { ...retry, refusal: 'outage' };
  if (ticket?.state === 'refused' || !call.mayWait(policy, nowUs)) {
    return { ...retry, refusal: place ? 'deadline' : 'concurrency' };
  }
  return { ...retry, refusal: hasRoom(call, claim) ? undefined : 'queue-full' };
}

/** A call that already waits keeps its place up to its deadline, since the pause may be lifted. */
function judgePause(call: Call, claim: Claim, readyAtUs: number, nowUs: number): Obstacle {
  const { policy, place } = claim;
  const waits = call.mayWait(policy, nowUs) && (place || readyAtUs <= call.deadlineUs(policy));
  const refusal = waits && hasRoom(call, claim) ? undefined : 'paused';
  return { claim, refusal, readyAtUs, cause: 'paused' };
}

/** A call that has its place keeps it, even if `maxQueue` has since been lowered. */
function hasRoom(call: Call, { place, queue, policy }: Claim): boolean {
  if (place || (queue?.length ?? 0) < policy.current.maxQueue) return true;
  return queue?.placeToShed(call) !== undefined;
}

/** Work that starts after a quota's reset would be charged to the wrong window. */
export function findLapsedQuota(
  claims: readonly Claim[],
  startsAtUs: number,
): Obstacle | undefined {
  const claim = claims.find(
    ({ policy, resetsAtEpochUs }) =>
      startsAtUs + policy.clock.calendar.epochOffsetUs >= resetsAtEpochUs,
  );
  return claim && { claim, refusal: 'deadline', readyAtUs: startsAtUs, cause: 'tokens' };
}

/** The tokens of calls that wait ahead are theirs, so behind them there is always a shortage. */
function findShortage(
  call: Call,
  claim: Claim,
  bucket: Bucket,
  nowUs: number,
): Shortage | 'unknown' | undefined {
  const { place, queue } = claim;
  // A reservation is not in the queue, and so comes after all that are.
  const ahead = call.horizonUs === undefined ? claim.tokensAhead(call) : queue?.tokens;
  const reservedBehind = place ? queue!.reserved - place.reservedBefore : 0;
  const tokens = (ahead ?? 0) + claim.cost - reservedBehind;
  const intent = intentOf(call, claim);
  if (ahead === undefined || intent === 'reserve') {
    const supply = bucket.peek(tokens, intent, nowUs);
    if (supply === 'unknown') return supply;
    if (supply === 'short')
      return { readyAtUs: bucket.readyAtUs(tokens), inOutage: bucket.inOutage };
    if (ahead === undefined) return undefined;
  }
  const turnUs = readyAtUs(bucket.cells, bucket.at, claim.terms.limit, tokens);
  return { readyAtUs: Math.max(nowUs + 1, turnUs), inOutage: false };
}

function intentOf(call: Call, { queue, policy }: Claim): Intent {
  if (call.horizonUs) return 'reserve';
  // What is known of the fleet's line may be for a call that stands elsewhere in it.
  return policy.waits && (queue || call.trafficClass) ? 'wait' : 'take';
}

function canReserve({ horizonUs }: Call, claim: Claim, shortage: Shortage, nowUs: number): boolean {
  if (!horizonUs || claim.terms.limit.resets) return false;
  return shortage.readyAtUs <= nowUs + horizonUs;
}

/** Whether a shortage makes the call wait, or why it refuses it. */
export function judge(call: Call, claim: Claim, { readyAtUs, inOutage }: Shortage): Obstacle {
  const refusal = refusalFor(call, claim, readyAtUs, inOutage);
  return { claim, refusal: refusal && inOutage ? 'outage' : refusal, readyAtUs, cause: 'tokens' };
}

function refusalFor(
  call: Call,
  claim: Claim,
  readyAtUs: number,
  inOutage: boolean,
): RejectionReason | undefined {
  const { horizonUs } = call;
  const { policy, terms } = claim;
  if (horizonUs !== undefined)
    return horizonUs > 0 && !terms.limit.resets ? 'deadline' : 'exhausted';
  if (!policy.waits || (inOutage && policy.current.onOutage === 'deny')) return 'exhausted';
  if (!hasRoom(call, claim)) return 'queue-full';
  return readyAtUs > call.deadlineUs(policy) ? 'deadline' : undefined;
}

/**
 * The ledger names the first bucket that it finds short. A call must not go and wait at the front of
 * that one's queue, holding others up, while the bucket that it waits for is known to take longer.
 */
export function longestWait(call: Call, obstacle: Obstacle, nowUs: number): Obstacle {
  let longest = obstacle;
  for (const claim of call.bill.claims) {
    if (!claim.place || claim === obstacle.claim) continue;
    const { cells, at } = claim.look(nowUs);
    const shortage = {
      readyAtUs: readyAtUs(cells, at, claim.terms.limit, claim.cost),
      inOutage: false,
    };
    if (shortage.readyAtUs > nowUs) longest = worseOf(longest, judge(call, claim, shortage));
  }
  return longest;
}

/** A refusal comes before a wait, and of two alike, the one that lasts longer. */
function worseOf(one: Obstacle | undefined, other: Obstacle): Obstacle {
  if (!one) return other;
  const refuses = other.refusal !== undefined;
  const isAlike = refuses === (one.refusal !== undefined);
  if (isAlike && !refuses && isOrderedBy(one, other) !== isOrderedBy(other, one)) {
    return isOrderedBy(one, other) ? one : other;
  }
  return (isAlike ? other.readyAtUs > one.readyAtUs : refuses) ? other : one;
}

/** When a refused call may pass. A temporary override that ends may bring that sooner, or later. */
export function retryAtUs(call: Call, { refusal, readyAtUs }: Obstacle, nowUs: number): number {
  const dependsOnLimit =
    refusal === 'exhausted' || refusal === 'blocked' || refusal === 'too-costly';
  const { enforced } = call;
  if (!dependsOnLimit || !enforced.some(({ terms }) => endsFirst(terms.endsAtUs, readyAtUs))) {
    return readyAtUs;
  }
  return Math.max(nowUs + 1, ...enforced.map((claim) => claim.passesAtUs(nowUs)));
}

/** Calls that need both limits already wait in the first one's queue, so a new call joins them. */
function isOrderedBy({ claim: { queue, place } }: Obstacle, { claim: other }: Obstacle): boolean {
  return !place && !other.place && Boolean(queue?.awaitingTurn) && queue!.allNeed(other);
}
