import { Injectable } from '@nestjs/common';
import type { CallCounts, OverrideRule, WhatIf, WhatIfRequest } from '@spillway/contracts';
import { visitAll } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { compareText, firstInOrder } from '../best';
import { callCountsOf, foldedOf } from '../queries/figures';
import { nameOfKey } from '../queries/key-names';
import { toIso } from '../queries/time-range';
import { TimeRanges } from '../queries/time-ranges';
import { addTally, newTally } from '../storage/tally';
import { UsageSettings } from '../usage-settings';
import { blindSpotsOf } from './blind-spots';
import { DemandReader } from './demand-reader';
import { KeyTerms } from './key-terms';
import { Proposal } from './proposal';
import { behaviourOf, Replay } from './replay';

const SERIES_POINTS = 120;
/** Bounds a replay's memory. Further keys count as folded. */
const MAX_KEYS = 200_000;

interface KeyTrial {
  key: string;
  overrides: { before: OverrideRule | undefined; after: OverrideRule | undefined };
  before: Replay;
  after: Replay;
}

const gainOf = ({ before, after }: KeyTrial): number => before.refused - after.refused;

function addCounts(total: CallCounts, more: CallCounts): void {
  total.admitted += more.admitted;
  total.rejected += more.rejected;
  total.waited += more.waited;
  total.shadowRejected += more.shadowRejected;
}

/** Replays recorded demand under today's limits and under proposed ones. */
@Injectable()
export class WhatIfService {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly ranges: TimeRanges,
    private readonly demand: DemandReader,
    private readonly settings: UsageSettings,
  ) {}

  /** `progress` is first called once the request is found sound. It may throw to end the replay. */
  async run(
    name: string,
    request: WhatIfRequest,
    progress: (done: number) => void,
  ): Promise<WhatIf> {
    const catalog = await this.catalog.fresh();
    const proposal = new Proposal(catalog, name, request);
    const range = await this.ranges.ofDemand(request, SERIES_POINTS);
    progress(0);
    const terms = { before: new KeyTerms(proposal.before), after: new KeyTerms(proposal.after) };
    const behaviours = { before: behaviourOf(proposal.before), after: behaviourOf(proposal.after) };
    const trials = new Map<string, KeyTrial>();
    const series = Array.from({ length: range.steps }, (_, step) => ({
      at: toIso(range.startOf(step)),
      calls: 0,
      refusedBefore: 0,
      refusedAfter: 0,
    }));
    const { override } = proposal;

    const { recorded, folded } = await this.demand.read({
      policy: proposal.before.name,
      range,
      keys: override?.match === 'exact' ? [override.key] : undefined,
      progress,
      wants: (key) => {
        if (trials.has(key)) return true;
        if (!proposal.concerns(key)) return false;
        if (trials.size >= MAX_KEYS) return 'fold';
        trials.set(key, {
          key,
          overrides: proposal.overridesOf(key),
          before: new Replay(behaviours.before),
          after: new Replay(behaviours.after),
        });
        return true;
      },
      visit: (key, seconds) => {
        const { before, after, overrides } = trials.get(key)!;
        const plans = proposal.customerPlansOf(key);
        const customers = proposal.customersOf(key);
        for (const demand of seconds) {
          const today = terms.before.of(
            overrides.before,
            plans.before ?? demand.plan,
            customers.before,
          );
          const point = series[range.stepAt(demand.second)]!;
          point.calls += demand.calls + demand.rejectedOtherwise;
          point.refusedBefore += before.play(demand, today);
          point.refusedAfter += after.play(
            demand,
            terms.after.of(overrides.after, plans.after ?? demand.plan, customers.after),
          );
        }
      },
    });

    // Folded calls belong to the whole policy, and not to the keys of one override.
    const unchanged = override ? newTally() : folded;
    const before = callCountsOf(unchanged);
    const after = callCountsOf(unchanged);
    const refused: KeyTrial[] = [];
    let keysGaining = 0;
    let keysLosing = 0;
    await visitAll(trials.values(), (trial) => {
      addCounts(before, trial.before);
      addCounts(after, trial.after);
      if (trial.before.refused + trial.after.refused > 0) refused.push(trial);
      if (gainOf(trial) > 0) keysGaining++;
      if (gainOf(trial) < 0) keysLosing++;
    });
    const listed = await firstInOrder(
      refused,
      request.limit,
      (a, b) =>
        Math.abs(gainOf(b)) - Math.abs(gainOf(a)) ||
        b.after.refused - a.after.refused ||
        compareText(a.key, b.key),
    );
    return {
      ...range.stepped,
      ...after,
      before,
      recorded: callCountsOf(addTally([...recorded], unchanged)),
      keys: listed.map((trial) => ({
        key: trial.key,
        name: nameOfKey(catalog, { policy: name, key: trial.key }),
        ...trial.after.counts,
        before: trial.before.counts,
      })),
      keysReplayed: trials.size,
      keysGaining,
      keysLosing,
      series,
      folded: foldedOf(folded, this.settings.keyCap),
      blindSpots: blindSpotsOf({
        before: proposal.before,
        after: proposal.after,
        recorded,
        folded,
        shortened: range.shortened,
      }),
    };
  }
}
