import type { UsageFrame } from '@spillway/contracts';
import { PerCustomerFrames } from './per-customer-frames';
import type { Frame } from './frame';

/** Room is made a little at a time, but not for each frame anew. */
const SLACK = 1 / 50;

/** Closed frames that wait to be reported, oldest first, within a bound on their rows. */
export class UnreportedFrames {
  private readonly billed: PerCustomerFrames;
  private foldableRows = 0;
  private frames: Frame[] = [];
  /** How many frames, from the oldest on, hold only exhausted keys, and hold no keys at all. */
  private thinned = 0;
  private emptied = 0;

  constructor(
    private readonly maxRows: number,
    private readonly onFull: () => void,
  ) {
    this.billed = new PerCustomerFrames(maxRows);
  }

  get rows(): number {
    return this.billed.rows + this.foldableRows;
  }

  add(frame: Frame): void {
    if (this.billed.add(frame)) return;
    this.frames.push(frame);
    this.foldableRows += frame.rows;
    if (this.foldableRows <= this.maxRows) return;
    this.onFull();
    const target = Math.ceil(this.maxRows * (1 - SLACK));
    this.thinned = this.fold(this.thinned, target, true);
    // Old seconds are merged before a rejected key is lost, but only while they are the bulk.
    if (this.foldableRows > target && this.frames.length > this.maxRows / 2)
      this.mergeOldest(target);
    this.emptied = this.fold(this.emptied, target, false);
    if (this.foldableRows > target) this.mergeOldest(target);
  }

  /** Takes out about `mostRows` of usage: what is billed first, and the oldest first. */
  take(mostRows: number): UsageFrame[] {
    const parts: UsageFrame[] = [];
    const billed = drain(this.billed.frames, mostRows, parts);
    this.billed.rows -= billed.rows;
    const { rows, finished } = drain(this.frames, mostRows - billed.rows, parts);
    this.foldableRows -= rows;
    this.thinned = Math.max(0, this.thinned - finished);
    this.emptied = Math.max(0, this.emptied - finished);
    return parts;
  }

  /** Folds keys from frame `from` on, and returns the first frame that may have more to fold. */
  private fold(from: number, target: number, spareRejected: boolean): number {
    for (let at = from; at < this.frames.length; at++) {
      if (this.foldableRows > target)
        this.foldableRows -= this.frames[at]!.fold(this.foldableRows - target, spareRejected);
      if (this.foldableRows <= target) return at;
    }
    return this.frames.length;
  }

  /** Merges frames that name no key in pairs, so that totals stay exact and only their time blurs. */
  private mergeOldest(target: number): void {
    const unpaired = new Map<string, Frame>();
    const merged = new Set<Frame>();
    for (const frame of this.frames) {
      if (this.foldableRows <= target) break;
      if (frame.rows > 1) continue;
      const earlier = unpaired.get(frame.policy);
      if (!earlier) {
        unpaired.set(frame.policy, frame);
        continue;
      }
      frame.absorb(earlier);
      merged.add(earlier);
      unpaired.delete(frame.policy);
      this.foldableRows--;
    }
    this.frames = this.frames.filter((frame) => !merged.has(frame));
    this.thinned = Math.max(0, this.thinned - merged.size);
    this.emptied = Math.max(0, this.emptied - merged.size);
  }
}

/** Moves rows from the first frames into `parts`, and removes the frames that it empties. */
function drain(
  frames: Frame[],
  mostRows: number,
  parts: UsageFrame[],
): { rows: number; finished: number } {
  let [rows, finished] = [0, 0];
  while (rows < mostRows && finished < frames.length) {
    const { part, last } = frames[finished]!.drain(mostRows - rows);
    parts.push(part);
    rows += part.keys.length + (last ? 1 : 0);
    if (last) finished++;
  }
  frames.splice(0, finished);
  return { rows, finished };
}
