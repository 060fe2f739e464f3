import { limitInBrief, type ResolvedTerms, type Verdict } from '@spillway/contracts';
import ms from 'ms';
import type { DemandAnalysis } from './demand-analysis';
import type { HiddenLimit } from './hidden-limit';
import { unexplainedInWords, type UnexplainedRejections } from './unexplained-rejections';

const number = new Intl.NumberFormat('en', {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: 'morePrecision',
});
const percent = new Intl.NumberFormat('en', { style: 'percent', maximumSignificantDigits: 2 });

/** The limit that removing an override would uncover, and whether it fits the demand. */
export type Relief = HiddenLimit & { isEnough: boolean };

interface Facts {
  verdict: Verdict;
  /** The key that best shows what is wrong with today's limit, if anything is. */
  worst: (DemandAnalysis & { terms: ResolvedTerms }) | undefined;
  relief: Relief | undefined;
  unexplained: UnexplainedRejections | undefined;
  /** Set if many calls waited. */
  delays: string | undefined;
  /** How many calls were replayed, and the share of them that was rejected. */
  replayed: number;
  rejectionShare: number;
  /** The share that this same limit really rejected, or 0 where the record cannot tell. */
  recordedShare: number;
  isEnforced: boolean;
}

export function summaryOf(facts: Facts): string {
  const { verdict, worst, relief, unexplained, delays, replayed, rejectionShare, isEnforced } =
    facts;
  if (verdict === 'no-data') return 'No calls are recorded in this range.';
  const rejects = rejectionsInWords(facts);
  const past = unexplained ? unexplainedInWords(unexplained) : '';
  // A replay is never exact, so a few calls that it misses are not worth a sentence.
  const aside = unexplained?.verdict === 'not-reproduced' ? '' : past;
  if (worst) {
    const fault = relief
      ? `${reliefInWords(worst.terms, relief)} ${rejects}`
      : faultInWords(worst, rejects, isEnforced);
    return `${fault} ${unexplained?.verdict ? aside : ''}`.trim();
  }
  if (delays) return (verdict === 'delayed' ? `${delays} ${aside}` : `${past} ${delays}`).trim();
  const fits = (subject: string): string =>
    rejectionShare > 0
      ? `${subject} fits the demand. ${rejects}`
      : `${subject} fits the demand, and ${isEnforced ? 'rejects' : 'would reject'} none of it.`;
  if (verdict === 'healthy') return `${fits('The limit')} ${aside}`.trim();
  if (verdict === 'not-reproduced' || replayed === 0) return past;
  if (verdict === 'limit-changed') return `${past} ${fits('Today’s limit')}`;
  return `${past} ${fits(verdict === 'elsewhere' ? 'The limit here' : 'The limit on tokens')}`;
}

/** A replay is an estimate, so the record comes first: it is what the rest of the page counts. */
function rejectionsInWords({ rejectionShare, recordedShare, isEnforced }: Facts): string {
  const replayed = `${percent.format(rejectionShare)} of the calls`;
  if (!isEnforced) return `If it were enforced, this limit would reject ${replayed}.`;
  return recordedShare > 0
    ? `This limit rejected ${percent.format(recordedShare)} of the calls.`
    : `In a replay, this limit rejects ${replayed}.`;
}

function reliefInWords(
  now: ResolvedTerms,
  { terms, source, isTemporary, isEnough }: Relief,
): string {
  const override = isTemporary ? 'A temporary override' : 'An override';
  const outcome = isEnough ? 'which fits the demand' : 'though that is too little as well';
  return `${override} sets the limit to ${limitInBrief(now)}. Remove it, and ${source} gives ${limitInBrief(terms)}, ${outcome}.`;
}

function faultInWords(
  { verdict, terms, stretch }: Facts['worst'] & {},
  rejects: string,
  isEnforced: boolean,
): string {
  const capacity = number.format(terms.capacity);
  const rate = number.format((terms.refill * 1000) / terms.perMs);
  const unsettled =
    stretch.estimated === stretch.tokens
      ? ''
      : ` (${number.format(stretch.estimated)} before settling)`;
  const tokens = `${number.format(stretch.tokens)} tokens${unsettled}`;
  const lasted = ms(stretch.seconds * 1000, { long: true });
  const sustained = `${number.format(stretch.tokens / stretch.seconds)} tokens a second for ${lasted}`;
  const summaries: Partial<Record<Verdict, string>> = {
    blocked: `The capacity is 0, which ${isEnforced ? 'blocks every call' : 'would block every call if it were enforced'}.`,
    'burst-too-small': `The burst is too small: ${tokens} were asked for within ${lasted}, against a capacity of ${capacity}. ${rejects}`,
    'rate-too-low': `The sustained rate is too low: demand ran at ${sustained}, against a refill of ${rate} a second. ${rejects}`,
    'quota-too-small': `The quota is too small: ${tokens} were asked for within ${lasted}, and it holds ${capacity}. ${rejects}`,
    flood: `This is a flood: ${sustained}, far beyond the limit. Find the caller, or block the key, before raising anything.`,
  };
  return summaries[verdict]!;
}
