import { getOrAdd } from '../maps';
import type { CellVisitor } from '../storage/cell';
import { OTHER_KEY } from '../storage/layout';
import { visitPacked, type PackedUsage } from '../storage/packed-usage';
import { addTally, clearTally, newTally } from '../storage/tally';
import { Demand } from './demand';

export interface DemandScope {
  policy: string;
  /** Left out: all of them. */
  keys: string[] | undefined;
  /** How many instances reported on the policy. */
  instances: number;
}

export interface DemandHost {
  /** The next stretch of time, or undefined at the end. */
  nextDemand(): Promise<PackedUsage | undefined>;
}

/** Unpacks demand in a worker, in time order and a batch at a time, so that memory follows the keys only. */
export class RecordedDemand {
  /** The sum of the keys that were wanted, and of those that are not counted by key. */
  readonly recorded = newTally();
  readonly folded = newTally();

  constructor(
    private readonly scope: DemandScope,
    private readonly host: DemandHost,
  ) {}

  /**
   * Each batch has the next seconds of some keys, in order. `wants` is false for a key that is of
   * no interest, and "fold" for one to count with the folded keys.
   */
  async *batches(
    wants: (key: string) => boolean | 'fold' = () => true,
  ): AsyncGenerator<Map<string, Demand[]>> {
    const { policy, keys, instances } = this.scope;
    const names = { policies: new Set([policy]), keys: keys && new Set([...keys, OTHER_KEY]) };
    const tally = newTally();
    const batch = new Map<string, Demand[]>();
    const visit: CellVisitor = (cell, _, key) => {
      const wanted = key === OTHER_KEY ? 'fold' : wants(key);
      if (wanted === 'fold') cell.addTo(this.folded);
      if (wanted !== true) return;
      addTally(this.recorded, cell.addTo(clearTally(tally)));
      const seconds = getOrAdd(batch, key, (): Demand[] => []);
      const demand = demandAt(seconds, cell.second);
      demand.add(tally);
      demand.plan = cell.label() || undefined;
      // An instance that sent one second in two reports is still one instance.
      demand.instances = Math.min(demand.instances, instances);
    };
    for (let packed; (packed = await this.host.nextDemand()); batch.clear()) {
      for (const row of packed.rows) visitPacked(row, packed, names, visit);
      yield batch;
    }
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
