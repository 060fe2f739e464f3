import { Injectable } from '@nestjs/common';
import { visitAll } from '../../platform';
import { getOrAdd } from '../maps';
import { UsageSourcesService } from '../queries/sources.service';
import type { TimeRange } from '../queries/time-range';
import { UsageReader } from '../queries/usage-reader';
import { KEYS, OTHER_KEY } from '../storage/layout';
import { addTally, clearTally, newTally, type Tally } from '../storage/tally';
import { Demand } from './demand';

export interface DemandQuery {
  policy: string;
  range: TimeRange;
  keys?: string[];
  /** False for a key that is of no interest, and "fold" for one to count with those not kept. */
  wants?(key: string): boolean | 'fold';
  /** Called for each key, again and again, with its next seconds in order. */
  visit(key: string, seconds: Demand[]): void;
  progress?(done: number): void;
}

/** Reads recorded demand in time order, a batch at a time, so that memory follows the keys only. */
@Injectable()
export class DemandReader {
  constructor(
    private readonly reader: UsageReader,
    private readonly sources: UsageSourcesService,
  ) {}

  /** Returns the sum of what was visited, and of what could not be. */
  async read({
    policy,
    range,
    keys,
    wants,
    visit,
    progress,
  }: DemandQuery): Promise<{ recorded: Tally; folded: Tally }> {
    const instances = (await this.sources.byInstance([policy], range)).size;
    const recorded = newTally();
    const folded = newTally();
    const tally = newTally();
    const batch = new Map<string, Demand[]>();
    await this.reader.cells(
      { sheet: KEYS, policies: [policy], keys: keys && [...keys, OTHER_KEY] },
      range.bySecond(),
      (cell, _, key) => {
        const wanted = key === OTHER_KEY ? 'fold' : (wants?.(key) ?? true);
        if (wanted === 'fold') cell.addTo(folded);
        if (wanted !== true) return;
        addTally(recorded, cell.addTo(clearTally(tally)));
        const demand = demandAt(
          getOrAdd(batch, key, (): Demand[] => []),
          cell.second,
        );
        demand.add(tally);
        demand.plan = cell.label() || undefined;
        // An instance that sent one second in two reports is still one instance.
        demand.instances = Math.min(demand.instances, instances);
      },
      {
        afterBatch: async (done) => {
          await visitAll(batch, ([key, seconds]) => visit(key, seconds));
          batch.clear();
          progress?.(done);
        },
      },
    );
    return { recorded, folded };
  }
}

/** Cells come nearly in order, so the place is looked for from the end. */
function demandAt(seconds: Demand[], second: number): Demand {
  let at = seconds.length;
  while (at > 0 && seconds[at - 1]!.second > second) at--;
  if (at > 0 && seconds[at - 1]!.second === second) return seconds[at - 1]!;
  const demand = new Demand(second);
  if (at === seconds.length) seconds.push(demand);
  else seconds.splice(at, 0, demand);
  return demand;
}
