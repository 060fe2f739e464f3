import type { ResolvedTerms, Verdict } from '@spillway/contracts';
import ms from 'ms';
import type { DemandAnalysis } from './demand-analysis';
import { unexplainedInWords, type UnexplainedRejections } from './unexplained-rejections';

const number = new Intl.NumberFormat('en', {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: 'morePrecision',
});
const percent = new Intl.NumberFormat('en', { style: 'percent', maximumSignificantDigits: 2 });

interface Facts {
  verdict: Verdict;
  /** The key that best shows what is wrong with today's limit, if anything is. */
  worst: (DemandAnalysis & { terms: ResolvedTerms }) | undefined;
  unexplained: UnexplainedRejections | undefined;
  /** Set if many calls waited. */
  delays: string | undefined;
  /** How many calls were replayed, and the share of them that was rejected. */
  replayed: number;
  rejectionShare: number;
}

export function summaryOf(facts: Facts): string {
  const { verdict, worst, unexplained, delays, replayed, rejectionShare } = facts;
  if (verdict === 'no-data') return 'No calls are recorded in this range.';
  const rejects = `This limit rejects ${percent.format(rejectionShare)} of the calls.`;
  const past = unexplained ? unexplainedInWords(unexplained) : '';
  // A replay is never exact, so a few calls that it misses are not worth a sentence.
  const aside = unexplained?.verdict === 'not-reproduced' ? '' : past;
  if (worst) return `${faultInWords(worst, rejects)} ${unexplained?.verdict ? aside : ''}`.trim();
  if (delays) return (verdict === 'delayed' ? `${delays} ${aside}` : `${past} ${delays}`).trim();
  const fits = (subject: string): string =>
    rejectionShare > 0
      ? `${subject} fits the demand. ${rejects}`
      : `${subject} fits the demand, and rejects none of it.`;
  if (verdict === 'healthy') return `${fits('The limit')} ${aside}`.trim();
  if (verdict === 'not-reproduced' || replayed === 0) return past;
  if (verdict === 'limit-changed') return `${past} ${fits('Today’s limit')}`;
  return `${past} ${fits(verdict === 'elsewhere' ? 'The limit here' : 'The limit on tokens')}`;
}

function faultInWords({ verdict, terms, stretch }: Facts['worst'] & {}, rejects: string): string {
  const capacity = number.format(terms.capacity);
  const rate = number.format((terms.refill * 1000) / terms.perMs);
  const tokens = number.format(stretch.tokens);
  const lasted = ms(stretch.seconds * 1000, { long: true });
  const sustained = `${number.format(stretch.tokens / stretch.seconds)} tokens a second for ${lasted}`;
  const summaries: Partial<Record<Verdict, string>> = {
    blocked: 'The capacity is 0, which blocks every call.',
    'burst-too-small': `The burst is too small: ${tokens} tokens were asked for within ${lasted}, against a capacity of ${capacity}. ${rejects}`,
    'rate-too-low': `The sustained rate is too low: demand ran at ${sustained}, against a refill of ${rate} a second. ${rejects}`,
    'quota-too-small': `The quota is too small: ${tokens} tokens were asked for within ${lasted}, and it holds ${capacity}. ${rejects}`,
    flood: `This is a flood: ${sustained}, far beyond the limit. Find the caller, or block the key, before raising anything.`,
  };
  return summaries[verdict]!;
}
