import type { Diagnosis, Finding, Policy } from '@spillway/contracts';
import type { Tally } from '../storage/tally';
import type { Demand } from './demand';
import { analyseDemand, type DemandAnalysis } from './demand-analysis';
import { findingOf, type AnalysedKey } from './findings';
import { RecordedDemand, type DemandHost, type DemandScope } from './recorded-demand';
import { behaviourOf } from './replay';
import type { KeyGroup } from './subjects';

const KEYS_LISTED = 20;

type LimitFinding = Diagnosis['limits'][number];

/** A key under the limit that it has today. */
export type KeyToAnalyse = Omit<AnalysedKey, keyof DemandAnalysis | 'seconds'>;

interface DiagnosisInput {
  scope: DemandScope;
  policy: Policy;
  share: number;
  keys: KeyToAnalyse[];
  /** Left out for the diagnosis of one key, or of none. */
  groups: KeyGroup[] | undefined;
}

type DiagnosisResult = Finding &
  Pick<Diagnosis, 'limits'> & {
    keys: Omit<Diagnosis['keys'][number], 'name'>[];
    recorded: Tally;
    folded: Tally;
  };

export async function diagnose(
  { scope, policy, share, keys, groups }: DiagnosisInput,
  host: DemandHost,
): Promise<DiagnosisResult> {
  const demand = new RecordedDemand(scope, host);
  const secondsByKey = new Map(keys.map(({ key }) => [key, [] as Demand[]]));
  for await (const batch of demand.batches()) {
    for (const [key, seconds] of batch) for (const one of seconds) secondsByKey.get(key)?.push(one);
  }
  const behaviour = behaviourOf(policy);
  const analysed = keys.map((one): AnalysedKey => {
    const seconds = secondsByKey.get(one.key)!;
    return { ...one, seconds, ...analyseDemand(one.terms, behaviour, seconds, share) };
  });

  const findingOfKeys = (some: AnalysedKey[], mayRaise: boolean): Finding =>
    findingOf({
      behaviour,
      share,
      untroubledCalls: 0,
      analysed: some,
      ignoresFloods: false,
      mayRaise,
    });
  const sums = { recorded: demand.recorded, folded: demand.folded };
  if (!groups)
    return { ...findingOfKeys(analysed, analysed.length > 0), ...sums, limits: [], keys: [] };
  const byKey = new Map(analysed.map((one) => [one.key, one]));
  const limits = findingsOfLimits(policy, groups, byKey, share);
  return {
    ...(limits[0] ? asPolicyFinding(limits[0]) : findingOfKeys([], false)),
    ...sums,
    limits,
    keys: analysed
      .slice(0, KEYS_LISTED)
      .map((one) => ({ key: one.key, verdict: findingOfKeys([one], false).verdict })),
  };
}

/** Those in trouble first; and of those or the rest, the policy's own and then the busiest. */
function findingsOfLimits(
  policy: Policy,
  groups: KeyGroup[],
  analysed: Map<string, AnalysedKey>,
  share: number,
): LimitFinding[] {
  const limits: LimitFinding[] = [];
  for (const { source, plan, keys, untroubledCalls } of groups) {
    const finding = findingOf({
      behaviour: behaviourOf(policy),
      // What one key's override hides says nothing about the plan that it names.
      analysed: keys.map((key) => ({ ...analysed.get(key)!, ...(plan && { hidden: undefined }) })),
      untroubledCalls,
      share,
      ignoresFloods: true,
      // Overrides have no one limit to raise.
      mayRaise: source !== 'override',
    });
    limits.push({ source, plan, ...finding });
  }
  const rankOf = ({ verdict, source }: LimitFinding): number =>
    2 * Number(verdict === 'healthy' || verdict === 'no-data') + Number(source !== 'policy');
  return limits.sort((a, b) => rankOf(a) - rankOf(b) || b.calls - a.calls);
}

function asPolicyFinding({ source, plan, ...finding }: LimitFinding): Finding {
  if (source === 'policy') return finding;
  const whose = source === 'plan' ? `Plan ${plan}` : 'Keys with overrides';
  return { ...finding, summary: `${whose}: ${finding.summary}`, suggestion: null };
}
