import { Injectable } from '@nestjs/common';
import { choiceOf, planOf, type Diagnosis, type DiagnosisQuery } from '@spillway/contracts';
import { inWorker, visitAll } from '../../platform';
import { PolicyCatalog, type PolicyState } from '../../policies';
import { causesOf } from '../queries/causes';
import { nameOfKey } from '../queries/key-names';
import type { TimeRange } from '../queries/time-range';
import { TimeRanges } from '../queries/time-ranges';
import { UsageReader } from '../queries/usage-reader';
import { blindSpotsOf } from './blind-spots';
import { DemandReader } from './demand-reader';
import type { diagnose, KeyToAnalyse } from './diagnosis.task';
import { hiddenLimitOf } from './hidden-limit';
import { KeyTerms } from './key-terms';
import { SubjectFinder } from './subjects';

const NOT_KEPT =
  'The calls of this range are no longer kept second by second, which a replay needs.';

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
    const isKept = !range.shortened || range.steps > 0;
    const { groups, keys, keysLeftOut } =
      key || !isKept
        ? { groups: undefined, keys: key && isKept ? [key] : [], keysLeftOut: 0 }
        : await this.subjects.find(state, range);
    const { scope, host } = await this.demand.open(name, range, keys);
    const { recorded, folded, ...found } = await inWorker<typeof diagnose>(
      'diagnose',
      { scope, policy, share, groups, keys: await this.underTodaysLimits(state, keys, range) },
      host,
    );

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
    return {
      ...range.covered,
      ...found,
      policy: name,
      key,
      blindSpots,
      summary: isKept ? found.summary : NOT_KEPT,
      keys: found.keys.map((one) => ({
        ...one,
        name: nameOfKey(catalog, { ...one, policy: name }),
      })),
    };
  }

  private async underTodaysLimits(
    state: PolicyState,
    keys: string[],
    range: TimeRange,
  ): Promise<KeyToAnalyse[]> {
    const { policy } = state;
    const ids = keys.map((key) => ({ policy: policy.name, key }));
    const summaries = await this.reader.keySummaries(ids, range);
    const keyTerms = new KeyTerms(policy);
    const nowMs = Date.now();
    const found: KeyToAnalyse[] = [];
    await visitAll(keys, (key) => {
      const { tally: recorded, label } = summaries.at(policy.name, key);
      const { override, plan, customer } = choiceOf(state, key, label, nowMs);
      const terms = keyTerms.of(override, plan, customer);
      const per = (planOf(policy, override ? override.plan : plan) ?? override)?.per ?? policy.per;
      const hidden = override && hiddenLimitOf(state, key, label, nowMs);
      found.push({ key, recorded, causes: causesOf(recorded), terms, per, hidden });
    });
    return found;
  }
}
