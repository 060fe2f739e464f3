import {
  addCounts,
  addPolicyCounts,
  cappedCount,
  type KeyUsage,
  type PolicyCounts,
  type Repeat,
  type UsageCounts,
  type UsageFrame,
} from '@spillway/contracts';
import type { Terms } from '../rules/policy-limits';
import { RowDetails, appliedLimitOf } from './row-details';
import {
  ADMITTED,
  EXHAUSTED,
  FIRST_US,
  LAST_US,
  LOWEST,
  ROW_CELLS,
  SQUARED_TOKENS,
  TOKENS,
} from './row-layout';

/** The row of calls whose keys are not kept. */
export const OTHER = 0;

/** One policy's usage in one second. */
export class Frame {
  /** The start of the second, on the limiter's clock. */
  atUs = 0;
  /** Set if its keys are billed: its quarter of an hour in UTC, which lies within one day of any zone. */
  billingSlot: number | undefined = undefined;
  readonly policyCounts: PolicyCounts = {};
  private readonly cells: number[] = [0, 0, 0, 0, Infinity, 0, 0, 0];
  private readonly keys: string[] = [''];
  private readonly terms: (Terms | undefined)[] = [undefined];
  private details: Map<number, RowDetails> | undefined;
  /** Only for `absorbKeys`. A row that has been drained leaves a stale entry. */
  private rowsByKey: Map<string, number> | undefined;

  constructor(readonly policy: string) {}

  /** `OTHER` is one of them. */
  get rows(): number {
    return this.keys.length;
  }

  addRow(key: string, terms: Terms | undefined, nowUs: number): number {
    this.cells.push(0, 0, 0, 0, Infinity, 0, nowUs, nowUs);
    this.terms.push(terms);
    return this.keys.push(key) - 1;
  }

  indexKeys(): Map<string, number> {
    const rows = new Map<string, number>();
    this.keys.forEach((key, row) => rows.set(key, row));
    return rows;
  }

  describeRow(row: number, terms: Terms): void {
    const former = this.terms[row];
    this.terms[row] = terms;
    if (former === undefined || former === terms || !this.wasLimitedLately(row)) return;
    this.detailsOf(row).formerly = { terms: former, limitedCalls: this.limitedCalls(row) };
  }

  /** Counts a call that was admitted, or rejected as `exhausted`. */
  count(row: number, allowed: boolean, tokens: number, left: number, nowUs: number): void {
    const { cells } = this;
    const at = row * ROW_CELLS;
    const calls = allowed ? at + ADMITTED : at + EXHAUSTED;
    cells[calls]!++;
    cells[calls + TOKENS]! += tokens;
    cells[at + SQUARED_TOKENS]! += tokens * tokens;
    cells[at + LAST_US] = nowUs;
    if (left < cells[at + LOWEST]!) cells[at + LOWEST] = left;
  }

  /** Counts a call that was rejected for any other reason. */
  countRejected(row: number, reason: string, tokens: number, left: number, nowUs: number): void {
    const at = row * ROW_CELLS;
    this.add(row, { rejected: { [reason]: 1 }, rejectedTokens: tokens });
    this.cells[at + SQUARED_TOKENS]! += tokens * tokens;
    this.cells[at + LAST_US] = nowUs;
    this.noteLeft(row, left);
  }

  noteLeft(row: number, left: number): void {
    const at = row * ROW_CELLS + LOWEST;
    this.cells[at] = Math.min(this.cells[at]!, left);
  }

  /** Counts admissions that the limit `of` has counted too. */
  countRepeat(of: string, calls: number, tokens: number): void {
    let repeat = this.repeatOf(of);
    if (!repeat) (this.policyCounts.repeats ??= []).push((repeat = { of }));
    repeat.admitted = (repeat.admitted ?? 0) + calls;
    repeat.admittedTokens = cappedCount((repeat.admittedTokens ?? 0) + tokens);
  }

  retract(row: number, tokens: number, repeats: string | undefined): boolean {
    const { cells } = this;
    const at = row * ROW_CELLS;
    if (!mayInclude(cells[at + ADMITTED]!, cells[at + ADMITTED + TOKENS]!, tokens)) return false;
    if (repeats !== undefined) {
      const { admitted = 0, admittedTokens = 0 } = this.repeatOf(repeats) ?? {};
      if (!mayInclude(admitted, admittedTokens, tokens)) return false;
      this.countRepeat(repeats, -1, -tokens);
    }
    cells[at + ADMITTED]!--;
    cells[at + ADMITTED + TOKENS]! -= tokens;
    cells[at + SQUARED_TOKENS] = Math.max(0, cells[at + SQUARED_TOKENS]! - tokens * tokens);
    return true;
  }

  add(row: number, counts: UsageCounts): void {
    addCounts(this.detailsOf(row).counts, counts);
  }

  detailsOf(row: number): RowDetails {
    let details = (this.details ??= new Map()).get(row);
    if (!details) this.details.set(row, (details = new RowDetails()));
    return details;
  }

  addTotalsTo(total: UsageCounts): UsageCounts {
    const sums = [0, 0, 0, 0];
    for (let at = 0; at < this.cells.length; at += ROW_CELLS) {
      for (let cell = 0; cell < LOWEST; cell++) sums[cell]! += this.cells[at + cell]!;
    }
    addCounts(total, unpack(sums, 0, {}));
    this.details?.forEach(({ counts }) => addCounts(total, counts));
    return total;
  }

  /** Moves up to `most` keys' counts into `OTHER`, and returns how many. */
  fold(most: number, spareRejected: boolean): number {
    const before = this.rows;
    for (let row = before - 1; row > OTHER && before - this.rows < most; row--) {
      if (spareRejected && this.wasHeldBack(row)) continue;
      for (let cell = 0; cell < LOWEST; cell++) {
        this.cells[cell]! += this.cells[row * ROW_CELLS + cell]!;
      }
      const details = this.details?.get(row);
      if (details) this.add(OTHER, details.counts);
      this.removeRow(row);
    }
    return before - this.rows;
  }

  /** Counts all of an earlier frame in this one's `OTHER`. */
  absorb(earlier: Frame): void {
    this.add(OTHER, earlier.addTotalsTo({}));
    addPolicyCounts(this.policyCounts, earlier.policyCounts);
  }

  /** Counts a later frame's calls in this one, each under its key. Returns how many rows that added. */
  absorbKeys(later: Frame): number {
    const before = this.rows;
    const rowsByKey = (this.rowsByKey ??= this.indexKeys());
    later.keys.forEach((key, from) => {
      let row = from === OTHER ? OTHER : rowsByKey.get(key);
      if (row === undefined || this.keys[row] !== key)
        rowsByKey.set(key, (row = this.addRow(key, undefined, this.atUs)));
      this.terms[row] = later.terms[from];
      const [at, fromAt] = [row * ROW_CELLS, from * ROW_CELLS];
      for (let cell = 0; cell < LOWEST; cell++)
        this.cells[at + cell]! += later.cells[fromAt + cell]!;
      this.cells[at + SQUARED_TOKENS]! += later.cells[fromAt + SQUARED_TOKENS]!;
      this.noteLeft(row, later.cells[fromAt + LOWEST]!);
      const details = later.details?.get(from);
      if (!details) return;
      this.add(row, details.counts);
      this.detailsOf(row).refusers ??= details.refusers;
    });
    addPolicyCounts(this.policyCounts, later.policyCounts);
    return this.rows - before;
  }

  /** Takes up to `most` keys out, for a report. `last` says that the frame has gone with them. */
  drain(most: number): { part: UsageFrame; last: boolean } {
    const keys: KeyUsage[] = [];
    for (let row = this.rows - 1; row > OTHER && keys.length < most; row--) {
      keys.push(this.usageOf(row));
    }
    this.dropLast(keys.length);
    const part: UsageFrame = { policy: this.policy, atMs: this.atUs / 1000, keys };
    if (this.rows > 1) return { part, last: false };
    const other = this.countsOf(OTHER, {});
    if (Object.keys(other).length > 0) part.other = other;
    return { part: { ...part, ...this.policyCounts }, last: true };
  }

  private usageOf(row: number): KeyUsage {
    const { cells } = this;
    const at = row * ROW_CELLS;
    const { limit, plan } = this.terms[row]!;
    const { capacity } = limit;
    const lowest = Math.max(0, Math.min(cells[at + LOWEST]!, capacity));
    const firstMs = this.msInto(cells[at + FIRST_US]!);
    const usage: KeyUsage = { key: this.keys[row]!, plan, capacity, lowest, firstMs };
    const { admittedTokens = 0, rejectedTokens = 0 } = this.countsOf(row, usage);
    const lastMs = this.msInto(cells[at + LAST_US]!);
    if (lastMs > firstMs) usage.lastMs = lastMs;
    // It says nothing new where each call cost 1, or there was only one.
    const squared = cells[at + SQUARED_TOKENS]!;
    const tokens = admittedTokens + rejectedTokens;
    if (squared !== tokens && squared !== tokens * tokens) usage.squaredTokens = squared;
    const details = this.details?.get(row);
    const limitedBy = this.wasLimitedLately(row) ? this.terms[row] : details?.formerly?.terms;
    if (limitedBy) usage.limit = appliedLimitOf(limitedBy);
    if (details?.refusers) usage.refusers = details.refusers;
    return usage;
  }

  /** A clock that a test sets back must not spoil the report. */
  private msInto(atUs: number): number {
    return Math.max(0, Math.floor((atUs - this.atUs) / 1000));
  }

  private countsOf<Row extends object>(row: number, into: Row): Row & UsageCounts {
    const counts = unpack(this.cells, row * ROW_CELLS, into);
    const details = this.details?.get(row);
    if (details) addCounts(counts, details.counts);
    return counts;
  }

  private repeatOf(of: string): Repeat | undefined {
    return this.policyCounts.repeats?.find((repeat) => repeat.of === of);
  }

  private limitedCalls(row: number): number {
    return this.cells[row * ROW_CELLS + EXHAUSTED]! + (this.details?.get(row)?.limitedCalls ?? 0);
  }

  /** Whether the row's present terms have limited a call. */
  private wasLimitedLately(row: number): boolean {
    return this.limitedCalls(row) > (this.details?.get(row)?.formerly?.limitedCalls ?? 0);
  }

  /** By this limit or by another. */
  private wasHeldBack(row: number): boolean {
    return this.limitedCalls(row) > 0 || this.details?.get(row)?.refusers !== undefined;
  }

  /** The last row takes its place. */
  private removeRow(row: number): void {
    const last = this.rows - 1;
    const details = this.details?.get(last);
    if (row !== last) {
      this.keys[row] = this.keys[last]!;
      this.terms[row] = this.terms[last];
      for (let cell = 0; cell < ROW_CELLS; cell++) {
        this.cells[row * ROW_CELLS + cell] = this.cells[last * ROW_CELLS + cell]!;
      }
      if (details) this.details!.set(row, details);
      else this.details?.delete(row);
    }
    this.dropLast(1);
  }

  private dropLast(count: number): void {
    const rows = this.rows - count;
    for (let row = rows; this.details && row < this.rows; row++) this.details.delete(row);
    this.keys.length = this.terms.length = rows;
    this.cells.length = rows * ROW_CELLS;
  }
}

/** Whether one of these calls may have had that cost. A report has no place for tokens without a call. */
function mayInclude(calls: number, tokens: number, cost: number): boolean {
  return calls === 1 ? tokens === cost : calls > 1 && tokens >= cost;
}

function unpack<Row extends object>(cells: number[], at: number, into: Row): Row & UsageCounts {
  const counts: Row & UsageCounts = into;
  if (cells[at + ADMITTED]) {
    counts.admitted = cells[at + ADMITTED];
    counts.admittedTokens = cappedCount(cells[at + ADMITTED + TOKENS]!);
  }
  if (cells[at + EXHAUSTED]) {
    counts.rejected = { exhausted: cells[at + EXHAUSTED]! };
    counts.rejectedTokens = cappedCount(cells[at + EXHAUSTED + TOKENS]!);
  }
  return counts;
}
