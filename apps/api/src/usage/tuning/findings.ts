import type { Finding, ResolvedTerms, Verdict } from '@spillway/contracts';
import { callsOf } from '../storage/tally';
import { delaysInWords } from './delays';
import type { Demand } from './demand';
import { rejectedUnder, smallestRaise, type DemandAnalysis } from './demand-analysis';
import { unexplainedRejectionsOf, type Replayed } from './unexplained-rejections';
import type { Behaviour } from './replay';
import { summaryOf } from './verdict-wording';

/** A key under today's limit, whose period is written as `per`. */
export type AnalysedKey = DemandAnalysis &
  Replayed & { key: string; seconds: Demand[]; per: string };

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
  const { analysed, untroubledCalls, share, ignoresFloods, mayRaise } = input;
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
  const pastVerdict =
    unexplained && unexplained.calls > share * calls ? unexplained.verdict : undefined;
  const delays = delaysInWords(
    analysed.flatMap(({ causes }) => causes),
    calls,
  );
  const otherwise = delays ? 'delayed' : 'healthy';
  const verdict = worst?.verdict ?? pastVerdict ?? (calls === 0 ? 'no-data' : otherwise);
  const { stretch = { seconds: 0, tokens: 0 }, peakPerSecond = 0 } = worst ?? analysed[0] ?? {};
  const wantsRaise = mayRaise && !fits && verdict !== 'blocked';
  return {
    verdict,
    summary: summaryOf({ verdict, worst, unexplained, delays, replayed, rejectionShare }),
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
  const { terms, per } = analysed[0]!;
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
  const raised = smallestRaise(terms, maxPerSecond, (tried) => shareUnder(tried) <= share);
  if (!raised) return null;
  return {
    limit: { capacity: raised.capacity, ...(!raised.resets && { refill: raised.refill, per }) },
    rejectionShare: shareUnder(raised),
  };
}
