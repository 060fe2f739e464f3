import type { Frame } from './frame';

/** How many times the usual bound on rows these may take, before they lose keys like any other. */
const BOUNDS_IN_ALL = 4;

/**
 * Closed frames of per-customer policies, whose every key is billed. When there are too many, a new
 * second is added to the one before it: its keys stay, and only their time blurs.
 */
export class PerCustomerFrames {
  rows = 0;
  readonly frames: Frame[] = [];

  constructor(private readonly maxRows: number) {}

  /** Says whether it took the frame. */
  add(frame: Frame): boolean {
    if (frame.billingSlot === undefined || this.rows >= BOUNDS_IN_ALL * this.maxRows) return false;
    const isOverLimit = this.rows + frame.rows > this.maxRows;
    const earlier = isOverLimit && this.frames.findLast(({ policy }) => policy === frame.policy);
    if (earlier && earlier.billingSlot === frame.billingSlot) {
      this.rows += earlier.absorbKeys(frame);
    } else {
      this.frames.push(frame);
      this.rows += frame.rows;
    }
    return true;
  }
}
