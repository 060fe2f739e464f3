import { Injectable } from '@nestjs/common';
import {
  choiceOf,
  planOf,
  type Diagnosis,
  type DiagnosisQuery,
  type Finding,
  type Policy,
} from '@spillway/contracts';
import { PolicyCatalog, type PolicyState } from '../../policies';
import { nameOfKey } from '../queries/key-names';
import { TimeRanges } from '../queries/time-ranges';
import { UsageReader } from '../queries/usage-reader';
import type { Summary } from '../storage/summary';
import { blindSpotsOf } from './blind-spots';
import type { Demand } from './demand';
import { DemandReader } from './demand-reader';
import { examine } from './examination';
import { findingOf, type Examined } from './findings';
import { KeyTerms } from './key-terms';
import { behaviourOf } from './replay';
import { SubjectFinder, type KeyGroup } from './subjects';

const KEYS_LISTED = 20;
const NOT_KEPT =
  'The calls of this range are no longer kept second by second, which a replay needs.';

type LimitFinding = Diagnosis['limits'][number];

/** Says why a limit rejects calls, and finds the smallest raise that would not. */
@Injectable()
export class DiagnosisService {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly ranges: TimeRanges,
    private readonly reader: UsageReader,
    private readonly subjects: SubjectFinder,
    private readonly demand: DemandReader,
  ) {}

  async diagnose(name: string, query: DiagnosisQuery): Promise<Diagnosis> {
    const catalog = await this.catalog.fresh();
    const state = catalog.require(name);
    const { policy } = state;
    const share = query.rejectionShare;
    const key = query.key && catalog.storedKey(name, query.key);
    const range = await this.ranges.ofDemand(query);
    const { groups, keys, keysLeftOut } = key
      ? { groups: [], keys: [key], keysLeftOut: 0 }
      : await this.subjects.find(state, range);

    const demands = new Map(keys.map((subject) => [subject, [] as Demand[]]));
    const { recorded, folded } = await this.demand.read({
      policy: name,
      range,
      keys,
      visit: (subject, seconds) => seconds.forEach((demand) => demands.get(subject)!.push(demand)),
    });
    const ids = keys.map((subject) => ({ policy: name, key: subject }));
    const summaries = await this.reader.keySummaries(ids, range);
    const examined = await examineAll(state, demands, (one) => summaries.at(name, one), share);

    const blindSpots = blindSpotsOf({
      before: policy,
      after: policy,
      recorded,
      folded,
      shortened: range.shortened,
    });
    if (keysLeftOut > 0) {
      blindSpots.push({
        kind: 'unmodelled',
        message: `${keysLeftOut.toLocaleString('en')} keys that were limited less often are left out.`,
      });
    }
    const theCase = { behaviour: behaviourOf(policy), share, untroubledCalls: 0 };
    const findingOfKeys = (some: Examined[]): Promise<Finding> =>
      findingOf({ ...theCase, examined: some, ignoresFloods: false, mayRaise: some.length > 0 });
    const reply = { ...range.covered, policy: name, key, blindSpots, limits: [], keys: [] };
    if (range.shortened && range.steps === 0)
      return { ...reply, ...(await findingOfKeys([])), summary: NOT_KEPT };
    if (key) return { ...reply, ...(await findingOfKeys([examined.get(key)!])) };

    const limits = await findingsOfLimits(policy, groups, examined, share);
    const listed: Diagnosis['keys'] = [];
    for (const one of [...examined.values()].slice(0, KEYS_LISTED)) {
      const alone = { ...theCase, examined: [one], ignoresFloods: false, mayRaise: false };
      const { verdict } = await findingOf(alone);
      listed.push({
        key: one.key,
        name: nameOfKey(catalog, { policy: name, key: one.key }),
        verdict,
      });
    }
    const lead = limits[0] ? asPolicyFinding(limits[0]) : await findingOfKeys([]);
    return { ...reply, ...lead, limits, keys: listed };
  }
}

/** Each key under the limit that it has today. */
async function examineAll(
  state: PolicyState,
  demands: Map<string, Demand[]>,
  summaryOf: (key: string) => Summary,
  share: number,
): Promise<Map<string, Examined>> {
  const examined = new Map<string, Examined>();
  const { policy } = state;
  const keyTerms = new KeyTerms(policy);
  const nowMs = Date.now();
  for (const [key, seconds] of demands) {
    const { tally: recorded, label } = summaryOf(key);
    const { override, plan, customer } = choiceOf(state, key, label, nowMs);
    const terms = keyTerms.of(override, plan, customer);
    const per = (planOf(policy, override ? override.plan : plan) ?? override)?.per ?? policy.per;
    const examination = await examine(terms, behaviourOf(policy), seconds, share);
    examined.set(key, { key, seconds, recorded, terms, per, ...examination });
  }
  return examined;
}

/** Those in trouble first; and of those or the rest, the policy's own and then the busiest. */
async function findingsOfLimits(
  policy: Policy,
  groups: KeyGroup[],
  examined: Map<string, Examined>,
  share: number,
): Promise<LimitFinding[]> {
  const limits: LimitFinding[] = [];
  for (const { source, plan, keys, untroubledCalls } of groups) {
    const finding = await findingOf({
      behaviour: behaviourOf(policy),
      examined: keys.map((key) => examined.get(key)!),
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
