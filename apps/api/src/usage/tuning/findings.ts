import { atLeast, type Finding, type ResolvedTerms, type Verdict } from '@spillway/contracts';
import { callsOf } from '../storage/tally';
import { delaysOf } from './delays';
import type { Demand } from './demand';
import { rejectedUnder, smallestRaise, type DemandAnalysis } from './demand-analysis';
import type { HiddenLimit } from './hidden-limit';
import {
  rejectedByTodaysLimit,
  unexplainedRejectionsOf,
  type Replayed,
} from './unexplained-rejections';
import type { Behaviour } from './replay';
import { summaryOf, type Relief } from './verdict-wording';

/** A key under today's limit, whose period is written as `per`. */
export type AnalysedKey = DemandAnalysis &
  Replayed & { key: string; seconds: Demand[]; per: string; hidden?: HiddenLimit };

/** Some keys, and what is asked of their limits. */
export interface FindingInput {
  behaviour: Behaviour;
  analysed: AnalysedKey[];
  /** Calls of further keys, which were never limited. No raise rejects any of them. */
  untroubledCalls: number;
  share: number;
  /** For a whole policy: one key's flood is no reason to raise the limit of all. */
  ignoresFloods: boolean;
  /** The keys share one limit, and a raise of it is wanted. */
  mayRaise: boolean;
}

function totalOf(analysed: AnalysedKey[], count: 'calls' | 'rejected'): number {
  return analysed.reduce((total, one) => total + one[count], 0);
}

export function findingOf(input: FindingInput): Finding {
  const { behaviour, analysed, untroubledCalls, share, ignoresFloods, mayRaise } = input;
  const isIgnored = ({ verdict }: AnalysedKey): boolean => ignoresFloods && verdict === 'flood';
  const catered = analysed.filter((one) => !isIgnored(one));
  const fits =
    totalOf(catered, 'rejected') <= share * (untroubledCalls + totalOf(catered, 'calls'));
  const worst = worstOf(fits ? analysed.filter(isIgnored) : catered);
  const replayed = untroubledCalls + totalOf(analysed, 'calls');
  const rejectionShare = totalOf(analysed, 'rejected') / (replayed || 1);
  const calls = analysed.reduce((sum, { recorded }) => sum + callsOf(recorded), untroubledCalls);

  // "The limit fits" would mislead about a time in which calls were rejected.
  const unexplained = unexplainedRejectionsOf(analysed);
  const delays = delaysOf(
    analysed.flatMap(({ causes }) => causes),
    calls,
  );
  // Nor should another limit take the blame, where this one held up more calls.
  const excused = unexplained?.verdict === 'elsewhere' ? (delays?.calls ?? 0) : 0;
  const pastVerdict =
    unexplained && unexplained.calls > Math.max(share * calls, excused)
      ? unexplained.verdict
      : undefined;
  const otherwise = delays ? 'delayed' : 'healthy';
  const relief = worst && reliefOf(worst, input);
  const fault = relief ? 'override-too-low' : worst?.verdict;
  const verdict = fault ?? pastVerdict ?? (calls === 0 ? 'no-data' : otherwise);
  const { stretch = { seconds: 0, tokens: 0 }, peakPerSecond = 0 } = worst ?? analysed[0] ?? {};
  const wantsRaise = mayRaise && !fits && verdict !== 'blocked' && !relief?.isEnough;
  return {
    verdict,
    summary: summaryOf({
      verdict,
      worst,
      relief,
      unexplained,
      delays: delays?.words,
      replayed,
      rejectionShare,
      recordedShare: (rejectedByTodaysLimit(analysed) ?? 0) / (calls || 1),
      isEnforced: behaviour.mode === 'enforce',
    }),
    calls,
    rejectionShare,
    demand: {
      peakPerSecond,
      sustainedPerSecond: stretch.tokens / (stretch.seconds || 1),
      stretchSeconds: stretch.seconds,
    },
    suggestion: wantsRaise ? suggestionFor({ ...input, analysed: catered }) : null,
  };
}

/** What removing a key's override would do, if it would help. A flood is no reason to remove one. */
function reliefOf(
  { verdict, hidden, seconds, calls, rejected }: AnalysedKey,
  { behaviour, share }: FindingInput,
): Relief | undefined {
  if (!hidden || verdict === 'flood') return undefined;
  const without = rejectedUnder(hidden.terms, behaviour, seconds);
  return without < rejected ? { ...hidden, isEnough: without <= share * calls } : undefined;
}

/** The most rejected key of the verdict that accounts for the most rejections. */
function worstOf(analysed: AnalysedKey[]): AnalysedKey | undefined {
  const rejectedBy = new Map<Verdict, number>();
  const troubled = analysed.filter(({ verdict }) => verdict !== 'healthy' && verdict !== 'no-data');
  for (const { verdict, rejected } of troubled)
    rejectedBy.set(verdict, (rejectedBy.get(verdict) ?? 0) + rejected);
  return troubled.sort(
    (a, b) => rejectedBy.get(b.verdict)! - rejectedBy.get(a.verdict)! || b.rejected - a.rejected,
  )[0];
}

function suggestionFor({
  behaviour,
  analysed,
  untroubledCalls,
  share,
}: FindingInput): Finding['suggestion'] {
  const { terms, per, hidden } = analysed[0]!;
  const calls = untroubledCalls + totalOf(analysed, 'calls');
  const shareUnder = (tried: ResolvedTerms): number => {
    let rejected = 0;
    for (const { seconds } of analysed) {
      rejected += rejectedUnder(tried, behaviour, seconds);
    }
    return rejected / calls;
  };
  const sustained = analysed.filter(
    ({ verdict }) => verdict === 'rate-too-low' || verdict === 'flood',
  );
  const maxPerSecond = Math.max(
    0,
    ...sustained.map(({ stretch }) => stretch.tokens / stretch.seconds),
  );
  const least = hidden ? atLeast(terms, hidden.terms) : terms;
  const raised = smallestRaise(least, maxPerSecond, (tried) => shareUnder(tried) <= share);
  if (!raised) return null;
  return {
    limit: { capacity: raised.capacity, ...(!raised.resets && { refill: raised.refill, per }) },
    rejectionShare: shareUnder(raised),
  };
}
