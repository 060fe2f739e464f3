import {
  BUCKET_CELLS,
  balance,
  changeLimit,
  fill,
  fullAtUs,
  hiddenTokens,
  overflowEndsAtUs,
  refundWithOverflow,
  settle,
  type Overflow,
} from '@spillway/bucket';
import { KeyMap } from '@spillway/lease';
import type { Terms } from '../rules/policy-limits';
import type { Rules } from '../rules/rules';
import { NEW_KEY, NO_ROW } from '../usage/meter';

/** A slot is a bucket and one more cell: the tag of the key's row of usage. */
export const USAGE_TAG = BUCKET_CELLS;
export const SLOT_CELLS = BUCKET_CELLS + 1;

const FEWEST_SLOTS = 16;
/** A full bucket is kept this long, so that a busy key under a fast rate is not made anew each sweep. */
const KEEP_FULL_US = 2e6;
const EVICTION_WINDOW = 1024;
/** Buckets this close to the fullest, as a part of their capacity, go with it. */
const EVICTION_BAND = 1 / 32;

/** One policy's buckets, packed with no gaps. A slot number holds until a key is added or removed. */
export class BucketTable {
  size = 0;
  cells = new Float64Array(0);
  terms: (Terms | undefined)[] = [];
  private keys: (string | undefined)[] = [];
  readonly index = new KeyMap<number>();
  private readonly overflows = new Map<string, Overflow>();
  /** Slots below this are still to be visited by the sweep. */
  private unswept = 0;
  private evictionCursor = 0;

  constructor(
    readonly rules: Rules,
    private readonly maxKeys: number,
    private readonly onEvicted: (nowUs: number) => void,
  ) {}

  /** The key's slot, under the limit that applies now. */
  slotOf(key: string, plan: string | undefined, nowUs: number): number {
    const slot = this.index.get(key);
    if (slot === undefined) return this.add(key, plan, nowUs);
    if (!this.rules.stillHold(this.terms[slot]!, plan, nowUs)) this.renew(slot, plan, nowUs);
    return slot;
  }

  overflowOf(slot: number): Overflow | undefined {
    return this.overflows.size === 0 ? undefined : this.overflows.get(this.keys[slot]!);
  }

  refund(slot: number, tokens: number, nowUs: number): void {
    const { limit } = this.terms[slot]!;
    const at = slot * SLOT_CELLS;
    const overflow = refundWithOverflow(
      this.cells,
      at,
      limit,
      tokens,
      nowUs,
      this.overflowOf(slot),
    );
    this.keepOverflow(slot, overflow);
  }

  /** Applies what the key has missed, then whatever has just been edited. */
  refresh(key: string, nowUs: number): void {
    const slot = this.index.get(key);
    if (slot !== undefined) this.renew(slot, this.terms[slot]!.plan, nowUs);
  }

  forget(key: string): void {
    const slot = this.index.get(key);
    if (slot !== undefined) this.remove(slot);
  }

  /** Takes out each bucket that time will not refill, and tells `receive` what it has spent. */
  handOverQuotas(
    receive: (key: string, plan: string | undefined, spent: number) => void,
    nowUs: number,
  ): void {
    for (let slot = this.size - 1; slot >= 0; slot--) {
      this.catchUp(slot, nowUs);
      const { limit, plan } = this.terms[slot]!;
      if (limit.tokens > 0) continue;
      const hidden = hiddenTokens(this.overflowOf(slot), nowUs);
      const spent = settle(this.cells, slot * SLOT_CELLS, limit, nowUs) + hidden;
      if (spent > 0) receive(this.keys[slot]!, plan, spent);
      this.remove(slot);
    }
  }

  get isSweeping(): boolean {
    return this.unswept > 0;
  }

  startSweep(): void {
    this.unswept = this.size;
  }

  /** Catches up to `most` more slots up, drops those that are full, and says whether any are left. */
  sweep(most: number, nowUs: number): boolean {
    this.unswept = Math.min(this.unswept, this.size);
    for (const end = Math.max(0, this.unswept - most); this.unswept > end;) {
      const slot = --this.unswept;
      this.catchUp(slot, nowUs);
      if (this.restedAtUs(slot) + KEEP_FULL_US <= nowUs) this.remove(slot);
    }
    if (this.unswept > 0) return true;
    if (this.keys.length > Math.max(FEWEST_SLOTS, 4 * this.size)) this.resize(2 * this.size);
    return false;
  }

  private add(key: string, plan: string | undefined, nowUs: number): number {
    if (this.size >= this.maxKeys) this.evict(nowUs);
    if (this.size === this.keys.length) this.resize(2 * this.size);
    const slot = this.size++;
    const terms = this.rules.limits.of(key, plan, nowUs);
    this.keys[slot] = key;
    this.terms[slot] = terms;
    fill(this.cells, slot * SLOT_CELLS, terms.limit, nowUs);
    this.cells[slot * SLOT_CELLS + USAGE_TAG] = NEW_KEY;
    this.index.set(key, slot);
    return slot;
  }

  private remove(slot: number): void {
    const last = --this.size;
    this.index.delete(this.keys[slot]!);
    this.overflows.delete(this.keys[slot]!);
    if (slot !== last) {
      this.cells.copyWithin(slot * SLOT_CELLS, last * SLOT_CELLS, (last + 1) * SLOT_CELLS);
      this.terms[slot] = this.terms[last];
      this.keys[slot] = this.keys[last];
      this.index.set(this.keys[slot]!, slot);
    }
    this.keys[last] = this.terms[last] = undefined;
  }

  private resize(wanted: number): void {
    const slots = Math.min(Math.max(wanted, FEWEST_SLOTS), this.maxKeys);
    const cells = new Float64Array(slots * SLOT_CELLS);
    cells.set(this.cells.subarray(0, this.size * SLOT_CELLS));
    this.cells = cells;
    this.keys.length = this.terms.length = slots;
  }

  private renew(slot: number, plan: string | undefined, nowUs: number): void {
    this.rules.follow(this.terms[slot]!, this.keys[slot]!, plan, nowUs, (to, atUs) =>
      this.move(slot, to, atUs),
    );
  }

  private catchUp(slot: number, nowUs: number): void {
    const terms = this.terms[slot]!;
    if (!this.rules.stillHold(terms, terms.plan, nowUs)) this.renew(slot, terms.plan, nowUs);
  }

  private move(slot: number, to: Terms, atUs: number): void {
    const from = this.terms[slot]!;
    const at = slot * SLOT_CELLS;
    const earlier = this.overflowOf(slot);
    this.keepOverflow(slot, changeLimit(this.cells, at, from.limit, to.limit, atUs, earlier));
    this.terms[slot] = to;
    // The row states the key's capacity and plan, so it must be looked up again.
    this.cells[at + USAGE_TAG] = NO_ROW;
  }

  private keepOverflow(slot: number, overflow: Overflow | undefined): void {
    if (overflow) this.overflows.set(this.keys[slot]!, overflow);
    else if (this.overflows.size > 0) this.overflows.delete(this.keys[slot]!);
  }

  /** From when on forgetting the slot changes no decision. */
  private restedAtUs(slot: number): number {
    const fullUs = fullAtUs(this.cells, slot * SLOT_CELLS, this.terms[slot]!.limit);
    const overflow = this.overflowOf(slot);
    return overflow ? Math.max(fullUs, overflowEndsAtUs(overflow)) : fullUs;
  }

  /** Drops the fullest of a moving window of slots and of the newest key. */
  private evict(nowUs: number): void {
    const width = Math.min(EVICTION_WINDOW, this.size - 1);
    const start = this.evictionCursor + width < this.size ? this.evictionCursor : 0;
    this.evictionCursor = start + width;
    // From the top down, since a removal moves the last slot.
    const slots = [this.size - 1];
    for (let slot = start + width - 1; slot >= start; slot--) slots.push(slot);
    const fullness = slots.map((slot) => this.fullness(slot, nowUs));
    const fullest = Math.max(...fullness);
    const batch = Math.floor(this.size / EVICTION_WINDOW);
    const enough = batch === 0 || fullest === 1 ? fullest : fullest - EVICTION_BAND;
    const target = this.size - Math.max(1, batch);
    for (let rank = 0; rank < slots.length && this.size > target; rank++) {
      if (fullness[rank]! < enough) continue;
      this.remove(slots[rank]!);
      if (fullness[rank]! < 1) this.onEvicted(nowUs);
    }
  }

  /** 1 when nothing would be lost with the slot. */
  private fullness(slot: number, nowUs: number): number {
    this.catchUp(slot, nowUs);
    const { limit } = this.terms[slot]!;
    const tokens = balance(this.cells, slot * SLOT_CELLS, limit, nowUs);
    if (tokens < limit.capacity) return tokens / Math.max(1, limit.capacity);
    return this.restedAtUs(slot) <= nowUs ? 1 : 0;
  }
}
