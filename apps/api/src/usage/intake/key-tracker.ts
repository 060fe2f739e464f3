import { amongHighest } from '../among-highest';
import { OVERRIDDEN_WEIGHT } from '../storage/tally';

/** The sketch's size, for each key of the cap. */
const CELLS_PER_KEY = 4;

/** FNV-1a, cut to a small integer. Two keys that share one are kept together, which loses nothing. */
function idOf(key: string): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  return hash >>> 2;
}

interface Tracked {
  key: string;
  weight: number;
  seen: boolean;
}

/**
 * Chooses which of a policy's keys are stored by name. While there is room, all are. After that a
 * key gets in by clearly outweighing one that is in, so that equal keys do not keep changing places.
 */
export class KeyTracker {
  isOverridden: (key: string) => boolean = () => false;
  /** By `idOf`: looking up a number takes half the time of a string that was just parsed. */
  private readonly tracked = new Map<number, Tracked>();
  /** A heavy-hitters sketch of the untracked keys: a weighted majority vote in each cell, which holds an id and a weight. */
  private sketch: Float64Array | undefined;
  private weightToBeat = 0;

  get size(): number {
    return this.tracked.size;
  }

  /** It holds fewer than twice `cap` keys. */
  keeps(key: string, weight: number, cap: number): boolean {
    const id = idOf(key);
    const known = this.tracked.get(id);
    if (known) {
      known.weight += weight;
      known.seen = true;
      return true;
    }
    if (this.size >= cap) {
      if (!this.sketch || this.size >= 2 * cap) this.keepHeaviest(cap);
      weight = this.estimateWeight(id, weight);
      const lacking = this.weightToBeat - weight;
      if (lacking >= OVERRIDDEN_WEIGHT || (lacking >= 0 && !this.isOverridden(key))) return false;
    }
    this.tracked.set(id, { key, weight, seen: true });
    return true;
  }

  /** Drops the keys not seen since the last call, and lets the past count for half. */
  age(): void {
    for (const [id, tracked] of this.tracked) {
      if (!tracked.seen) this.tracked.delete(id);
      tracked.weight /= 2;
      tracked.seen = false;
    }
    this.sketch = undefined;
  }

  private keepHeaviest(cap: number): void {
    const weights = new Float64Array(this.size);
    let at = 0;
    this.tracked.forEach(
      ({ key, weight }) =>
        (weights[at++] = weight + (this.isOverridden(key) ? OVERRIDDEN_WEIGHT : 0)),
    );
    const stays = amongHighest(weights, cap);
    let lightest = Infinity;
    at = 0;
    for (const id of this.tracked.keys()) {
      const weight = weights[at++]!;
      if (stays(weight)) lightest = Math.min(lightest, weight);
      else this.tracked.delete(id);
    }
    this.weightToBeat = 2 * lightest;
    this.sketch ??= new Float64Array(2 * CELLS_PER_KEY * cap);
  }

  /** Returns a weight that the key has had, at least, since the sketch began. */
  private estimateWeight(id: number, weight: number): number {
    const sketch = this.sketch!;
    const at = 2 * (id % (sketch.length >> 1));
    if (sketch[at] === id) return (sketch[at + 1]! += weight);
    if (weight >= sketch[at + 1]!) sketch[at] = id;
    sketch[at + 1] = Math.abs(sketch[at + 1]! - weight);
    return weight;
  }
}
