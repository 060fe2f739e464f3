import {
  addCounts,
  addPolicyCounts,
  type PolicyCounts,
  type Refuser,
  type RejectionReason,
  type UsageCounts,
} from '@spillway/contracts';
import type { Terms } from '../rules/policy-limits';
import { Frame, OTHER } from './frame';
import { QueueGauges } from './queue-gauges';

const FRAME_US = 1e6;
/** Keys named in one second of one policy; past the first number, only those that were exhausted. */
const MAX_ADMITTED_KEYS = 25_000;
const MAX_KEYS = 35_000;
/** Of a per-customer policy, whose statements need every key. */
const MAX_BILLED_KEYS = 1_000_000;
const BILLING_SLOT_US = 15 * 60e6;

/** The tags of a key whose row, if it has one, must be looked up, and of one that has none. */
export const NO_ROW = -1;
export const NEW_KEY = -2;

/** A key's state, which has room for the tag of its row. */
export interface Tagged {
  readonly terms: Terms;
  readonly usageTag: number;
  keepUsageTag(tag: number): void;
}

/**
 * Counts one policy's decisions, second by second on the limiter's clock. Rows are numbered on
 * through all frames. A key keeps that number as its tag, which finds its row with no lookup and
 * goes stale by itself when the frame closes.
 */
export class Meter {
  frame: Frame;
  readonly load = new QueueGauges();
  /** The frame has no room for keys that were only admitted, and for any key. */
  private isFullForAdmitted = true;
  isFull = true;
  firstTag = 0;
  endsAtUs = -Infinity;
  /** Unset until a call comes without a tag. Keeping it costs more than all else that a row needs. */
  private rowsByKey: Map<string, number> | undefined;
  private readonly closedCounts: UsageCounts = {};
  private readonly closedPolicyCounts: PolicyCounts = {};

  /** With no `deliver`, only totals are kept. */
  constructor(
    private readonly policy: string,
    private readonly deliver: ((frame: Frame) => void) | undefined,
    private readonly onOpen: () => void,
  ) {
    this.frame = new Frame(policy);
  }

  get isOpen(): boolean {
    return this.endsAtUs !== -Infinity;
  }

  /** `repeats` names the policy that has counted the same call before, if any has. */
  admit(
    key: string,
    terms: Terms,
    cost: number,
    left: number,
    repeats: string | undefined,
    nowUs: number,
  ): void {
    const row = this.rowFor(key, terms, false, nowUs);
    this.frame.count(row, true, cost, left, nowUs);
    if (repeats !== undefined) this.frame.countRepeat(repeats, 1, cost);
  }

  /** Takes an admission out of the open frame, and says whether there was one. */
  retract(key: string, cost: number, repeats: string | undefined): boolean {
    return this.frame.retract(this.rowOf(key) ?? OTHER, cost, repeats);
  }

  reject(
    key: string,
    terms: Terms,
    reason: RejectionReason,
    cost: number,
    left: number,
    nowUs: number,
  ): void {
    const row = this.rowFor(key, terms, true, nowUs);
    if (reason === 'exhausted') this.frame.count(row, false, cost, left, nowUs);
    else this.frame.countRejected(row, reason, cost, left, nowUs);
  }

  rejectElsewhere(
    key: string,
    terms: Terms,
    by: Omit<Refuser, 'calls'>,
    cost: number,
    left: number,
    nowUs: number,
  ): void {
    const row = this.rowFor(key, terms, true, nowUs);
    this.frame.detailsOf(row).addRefusal(by, cost);
    this.frame.noteLeft(row, left);
  }

  /** Counts the wait of an admitted call, or what shadow mode would have done to it. */
  delay(key: string, terms: Terms, counts: UsageCounts, nowUs: number): void {
    const row = this.rowFor(key, terms, true, nowUs);
    this.frame.add(row, counts);
  }

  settle(key: string, terms: Terms, settledTokens: number, nowUs: number): void {
    const row = this.rowFor(key, terms, false, nowUs);
    this.frame.add(row, { settledTokens });
  }

  /** These counts are also under the limit `of`, or another that the same call met earlier. */
  repeat(of: string, counts: UsageCounts, nowUs: number): void {
    this.countForPolicy({ repeats: [{ ...counts, of }] }, nowUs);
  }

  countForPolicy(counts: PolicyCounts, nowUs: number): void {
    if (nowUs >= this.endsAtUs) this.open(nowUs);
    addPolicyCounts(this.frame.policyCounts, counts);
  }

  /** Puts the present load into the peaks of this second. */
  noteLoad(nowUs: number): void {
    if (!this.deliver || this.load.isIdle) return;
    if (nowUs >= this.endsAtUs) this.open(nowUs);
    this.load.notePeaks((this.frame.policyCounts.byPriority ??= {}));
  }

  totals(): UsageCounts & PolicyCounts {
    const counts = addCounts({}, this.closedCounts);
    const policyCounts = addPolicyCounts({}, this.closedPolicyCounts);
    this.frame.addTotalsTo(counts);
    return { ...counts, ...addPolicyCounts(policyCounts, this.frame.policyCounts) };
  }

  /** Hands the open frame over, if its second ends by `byUs`. */
  close(byUs = Infinity): void {
    if (!this.isOpen || this.endsAtUs > byUs) return;
    const { frame } = this;
    frame.addTotalsTo(this.closedCounts);
    addPolicyCounts(this.closedPolicyCounts, frame.policyCounts);
    this.firstTag += frame.rows;
    this.endsAtUs = -Infinity;
    this.rowsByKey = undefined;
    this.frame = new Frame(this.policy);
    this.deliver?.(frame);
  }

  private open(nowUs: number): void {
    this.close();
    this.frame.atUs = Math.floor(nowUs / FRAME_US) * FRAME_US;
    this.endsAtUs = this.frame.atUs + FRAME_US;
    this.isFullForAdmitted = this.isFull = !this.deliver;
    this.onOpen();
  }

  /** Finds a row for a key whose tag names none in the open frame. */
  retag(state: Tagged, key: string, allowed: boolean, nowUs: number): number {
    if (nowUs >= this.endsAtUs) this.open(nowUs);
    const { terms } = state;
    const hasRoom = !(allowed ? this.isFullForAdmitted : this.isFull);
    // Only the gate makes a row without tagging its key.
    const mayHaveRow = state.usageTag === NO_ROW || (hasRoom && this.rowsByKey !== undefined);
    let row = OTHER;
    if (mayHaveRow) row = this.rowFor(key, terms, !allowed, nowUs);
    else if (hasRoom) row = this.addRow(key, terms, nowUs);
    state.keepUsageTag(this.firstTag + row);
    return row;
  }

  private rowFor(key: string, terms: Terms, isLimited: boolean, nowUs: number): number {
    if (nowUs >= this.endsAtUs) this.open(nowUs);
    if (!this.deliver) return OTHER;
    const row = this.rowOf(key);
    if (row === undefined) {
      const hasRoom = !(isLimited ? this.isFull : this.isFullForAdmitted);
      return hasRoom ? this.addRow(key, terms, nowUs) : OTHER;
    }
    this.frame.describeRow(row, terms);
    return row;
  }

  private rowOf(key: string): number | undefined {
    return (this.rowsByKey ??= this.frame.indexKeys()).get(key);
  }

  private addRow(key: string, terms: Terms, nowUs: number): number {
    const { frame } = this;
    const row = frame.addRow(key, terms, nowUs);
    this.rowsByKey?.set(key, row);
    const isBilled = terms.policy.perCustomer;
    if (isBilled) {
      const epochUs = frame.atUs + terms.limit.calendar.epochOffsetUs;
      frame.billingSlot = Math.floor(epochUs / BILLING_SLOT_US);
    }
    this.isFullForAdmitted = row >= (isBilled ? MAX_BILLED_KEYS : MAX_ADMITTED_KEYS);
    this.isFull = row >= (isBilled ? MAX_BILLED_KEYS : MAX_KEYS);
    return row;
  }
}
