import type { UsageFrame } from '@spillway/contracts';
import type { Frame } from './frame';

/** Room is made a little at a time, but not for each frame anew. */
const SLACK = 1 / 50;

/** Closed frames that wait to be reported, oldest first, within a bound on their rows. */
export class Backlog {
  rows = 0;
  private frames: Frame[] = [];
  /** How many frames, from the oldest on, hold only keys that ran dry, and hold no keys at all. */
  private thinned = 0;
  private emptied = 0;

  constructor(
    private readonly maxRows: number,
    private readonly onFull: () => void,
  ) {}

  add(frame: Frame): void {
    this.frames.push(frame);
    this.rows += frame.rows;
    if (this.rows <= this.maxRows) return;
    this.onFull();
    const target = Math.ceil(this.maxRows * (1 - SLACK));
    this.thinned = this.fold(this.thinned, target, true);
    // Old seconds are merged before a rejected key is lost, but only while they are the bulk.
    if (this.rows > target && this.frames.length > this.maxRows / 2) this.mergeOldest(target);
    this.emptied = this.fold(this.emptied, target, false);
    if (this.rows > target) this.mergeOldest(target);
  }

  /** Takes out the oldest usage, about `mostRows` of it. */
  take(mostRows: number): UsageFrame[] {
    const parts: UsageFrame[] = [];
    const target = Math.max(0, this.rows - mostRows);
    let finished = 0;
    while (this.rows > target) {
      const { part, last } = this.frames[finished]!.drain(this.rows - target);
      parts.push(part);
      this.rows -= part.keys.length + (last ? 1 : 0);
      if (last) finished++;
    }
    this.frames.splice(0, finished);
    this.thinned = Math.max(0, this.thinned - finished);
    this.emptied = Math.max(0, this.emptied - finished);
    return parts;
  }

  /** Folds keys from frame `from` on, and returns the first frame that may have more to fold. */
  private fold(from: number, target: number, spareRejected: boolean): number {
    for (let at = from; at < this.frames.length; at++) {
      if (this.rows > target) this.rows -= this.frames[at]!.fold(this.rows - target, spareRejected);
      if (this.rows <= target) return at;
    }
    return this.frames.length;
  }

  /** Merges frames that name no key in pairs, so that totals stay exact and only their time blurs. */
  private mergeOldest(target: number): void {
    const unpaired = new Map<string, Frame>();
    const merged = new Set<Frame>();
    for (const frame of this.frames) {
      if (this.rows <= target) break;
      if (frame.rows > 1) continue;
      const earlier = unpaired.get(frame.policy);
      if (!earlier) {
        unpaired.set(frame.policy, frame);
        continue;
      }
      frame.absorb(earlier);
      merged.add(earlier);
      unpaired.delete(frame.policy);
      this.rows--;
    }
    this.frames = this.frames.filter((frame) => !merged.has(frame));
    this.thinned = Math.max(0, this.thinned - merged.size);
    this.emptied = Math.max(0, this.emptied - merged.size);
  }
}
