import { Injectable } from '@nestjs/common';
import type { WhatIf, WhatIfRequest } from '@spillway/contracts';
import { inWorker } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { callCountsOf, foldedOf } from '../queries/figures';
import { nameOfKey } from '../queries/key-names';
import { toIso } from '../queries/time-range';
import { TimeRanges } from '../queries/time-ranges';
import { addTally, newTally } from '../storage/tally';
import { UsageSettings } from '../usage-settings';
import { blindSpotsOf } from './blind-spots';
import { DemandReader } from './demand-reader';
import { Proposal } from './proposal';
import { sumOfCounts } from './replay';
import type { whatIf } from './what-if.task';

const SERIES_POINTS = 120;

/** Checks a proposed change, has a worker replay it, and words the result. */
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
    const { override } = proposal;
    const keys = override?.match === 'exact' ? [override.key] : undefined;
    const { scope, host } = await this.demand.open(name, range, keys, progress);
    const { recorded, folded, before, after, ...replayed } = await inWorker<typeof whatIf>(
      'whatIf',
      {
        scope,
        policies: { before: proposal.before, after: proposal.after },
        prefix: override?.key ?? '',
        steps: { from: range.from, step: range.step, count: range.steps },
        keysListed: request.limit,
      },
      { ...host, rulesOf: async (some) => some.map((key) => proposal.rulesOf(key)) },
    );

    // Folded calls belong to the whole policy, and not to the keys of one override.
    const unchanged = override ? newTally() : folded;
    return {
      ...range.stepped,
      ...replayed,
      ...sumOfCounts([after, callCountsOf(unchanged)]),
      before: sumOfCounts([before, callCountsOf(unchanged)]),
      recorded: callCountsOf(addTally([...recorded], unchanged)),
      keys: replayed.keys.map((one) => ({
        ...one,
        name: nameOfKey(catalog, { policy: name, key: one.key }),
      })),
      series: replayed.series.map((point, step) => ({ at: toIso(range.startOf(step)), ...point })),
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
