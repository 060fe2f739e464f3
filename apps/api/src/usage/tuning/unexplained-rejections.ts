import {
  DELAYED,
  isSameLimit,
  limitInBrief,
  pastSourceInWords,
  plural,
  SHADOWED,
  shortageOf,
  type Cause,
  type ResolvedTerms,
  type Verdict,
} from '@spillway/contracts';
import { CAPACITY, type Tally } from '../storage/tally';

const IN_AN_OUTAGE = 'while the server or its ledger was out of reach';

/** Why another policy rejected calls, where a larger limit there would not have helped. */
const STOPS = new Map([
  ['paused', 'while its key was paused'],
  ['blocked', 'while its key was blocked'],
  ['concurrency', 'while too many were already running there'],
  ['outage', IN_AN_OUTAGE],
]);

/** Rejections that really happened, and that a replay under today's limit does not explain. */
export interface UnexplainedRejections {
  /** Left out where too little is on record to say that today's limit is not the whole story. */
  verdict?: Verdict;
  calls: number;
  /** Follows "12 calls were rejected". It names no key. */
  because: string;
  shadowed?: boolean;
}

export interface Replayed {
  /** What was recorded of the key. */
  recorded: Tally;
  causes: Cause[];
  terms: ResolvedTerms;
  /** By the replay. */
  rejected: number;
}

/** The commonest such cause among some keys. */
export function unexplainedRejectionsOf(keys: Replayed[]): UnexplainedRejections | undefined {
  const found = new Map<string, UnexplainedRejections>();
  for (const key of keys) {
    let replayed = key.rejected;
    for (const cause of key.causes) {
      if (cause.reason === DELAYED) continue;
      const { verdict, because, isReplayed } = explain(cause, key);
      const accounted = isReplayed ? Math.min(replayed, cause.calls) : 0;
      replayed -= accounted;
      const shadowed = cause.reason === SHADOWED;
      const calls = (found.get(`${shadowed} ${because}`)?.calls ?? 0) + cause.calls - accounted;
      if (calls > 0) found.set(`${shadowed} ${because}`, { verdict, because, calls, shadowed });
    }
  }
  return [...found.values()].sort((a, b) => b.calls - a.calls)[0];
}

export function unexplainedInWords({ calls, because, shadowed }: UnexplainedRejections): string {
  const were = shadowed ? 'would have been' : calls === 1 ? 'was' : 'were';
  return `${plural(calls, 'call')} ${were} rejected ${because}.`;
}

/** The calls that today's limit really rejected. Undefined if an earlier or unknown one rejected any. */
export function rejectedByTodaysLimit(keys: Replayed[]): number | undefined {
  let rejected = 0;
  for (const { causes, terms } of keys) {
    for (const cause of causes) {
      if (cause.reason === DELAYED || shortageOf(cause) !== 'tokens') continue;
      if (cause.reason === SHADOWED || !cause.limit || !isSameLimit(cause.limit, terms))
        return undefined;
      rejected += cause.calls;
    }
  }
  return rejected;
}

function explain(
  cause: Cause,
  { recorded, terms }: Replayed,
): Pick<UnexplainedRejections, 'verdict' | 'because'> & { isReplayed?: boolean } {
  const { limit, refusedBy } = cause;
  const reason = shortageOf(cause);
  if (reason === 'elsewhere') {
    const stop = STOPS.get(cause.because ?? cause.reason);
    const other = refusedBy
      ? `${stop ? '' : 'the limit of '}policy ${refusedBy.policy}`
      : 'another limit';
    const because = `by ${other}, which the same calls must pass${stop ? `, ${stop}` : ''}`;
    return { verdict: 'elsewhere', because };
  }
  if (reason === 'concurrency') {
    const many = limit?.maxConcurrent === undefined ? 'too many' : limit.maxConcurrent;
    const were = many === 1 ? 'was' : 'were';
    return { verdict: reason, because: `while ${many} ${were} already running, the most allowed` };
  }
  if (reason === 'outage') return { verdict: reason, because: IN_AN_OUTAGE };
  if (reason === 'paused') return { verdict: reason, because: 'while the key was paused' };
  if (reason !== 'tokens') return { verdict: 'not-reproduced', because: `as "${reason}"` };
  if (limit && !isSameLimit(limit, terms)) {
    const then = `${pastSourceInWords(limit)}, which was then ${limitInBrief(limit).toLowerCase()}`;
    return { verdict: 'limit-changed', because: `under ${then}` };
  }
  if (limit) {
    const because =
      'that the replay lets through: they may have come closer together than is recorded';
    return { verdict: 'not-reproduced', because, isReplayed: true };
  }
  return recorded[CAPACITY] === terms.capacity
    ? { because: 'under a limit that is not on record', isReplayed: true }
    : { verdict: 'limit-changed', because: 'under an earlier limit' };
}
