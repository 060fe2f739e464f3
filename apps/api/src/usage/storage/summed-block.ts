import { amongHighest } from '../among-highest';
import { ByteReader } from './bytes';
import { Entries, readValues, writeEntry } from './entries';
import { OTHER_KEY, type BlockId } from './layout';
import { entriesOf, PageWriter, type Page } from './pages';
import type { PlacesByKey } from './places-by-key';
import * as t from './tally';

/** Keys that are being added to count for more, so that a newcomer has time to outweigh those in place. */
const ACTIVE_WEIGHT = t.OVERRIDDEN_WEIGHT / 2;

/** The keys that a full block prefers to keep. */
export interface FavouredKeys {
  overridden: string[];
  /** These do not count towards the cap. */
  alwaysKept: string[];
}

/** Sums to add to a block: each key's places are those of values in `bytes`. */
export interface FreshSums {
  byKey: PlacesByKey;
  bytes: Buffer;
}

/** A stored block with fresh sums added. */
export class SummedBlock {
  private readonly limited;
  private readonly rest;
  private readonly other = t.newTally();

  constructor(id: BlockId, stored: Page[], fresh: FreshSums) {
    this.limited = { writer: new PageWriter(id, true), weights: [] as number[] };
    this.rest = { writer: new PageWriter(id, false), weights: [] as number[] };
    merge(stored, fresh, (key, label, tally, active) => {
      if (key === OTHER_KEY) return void t.addTally(this.other, tally);
      const limitedCalls = t.limitedOf(tally);
      const { writer, weights } = limitedCalls > 0 ? this.limited : this.rest;
      writeEntry(writer.out, key, label, tally);
      writer.wrote(key);
      weights.push(t.weightOf(limitedCalls, tally[t.ADMITTED]!) + (active ? ACTIVE_WEIGHT : 0));
    });
  }

  get size(): number {
    return this.limited.weights.length + this.rest.weights.length;
  }

  *keys(): Generator<string> {
    for (const { entry } of this.entries()) yield entry.key();
  }

  /** Folds the keys that matter least into "other", leaving `cap` of them. */
  foldTo(cap: number, favoured: FavouredKeys[]): void {
    const bonuses = new Map<string, number>();
    for (const { overridden, alwaysKept } of favoured) {
      for (const key of overridden) bonuses.set(key, t.OVERRIDDEN_WEIGHT);
      for (const key of alwaysKept) bonuses.set(key, Infinity);
      cap += alwaysKept.length;
    }
    const weights = new Float64Array(
      Array.from(this.entries(), ({ entry, weight }) => weight + (bonuses.get(entry.key()) ?? 0)),
    );
    const isHeavy = amongHighest(weights, cap);
    let position = 0;
    for (const { entry, writer, at } of this.entries()) {
      if (isHeavy(weights[position++]!)) continue;
      entry.nextCell();
      entry.addTo(this.other);
      writer.leaveOut(at);
    }
  }

  /** Call it last, and once. */
  pages(): Page[] {
    const { limited, rest, other } = this;
    if (other[t.LAST_SEEN]) {
      writeEntry(limited.writer.out, OTHER_KEY, '', other);
      limited.writer.wrote(OTHER_KEY);
    }
    return [...limited.writer.pages(), ...rest.writer.pages()];
  }

  /** `entry` is valid only until the next. */
  private *entries(): Generator<{
    entry: Entries;
    writer: PageWriter;
    at: number;
    weight: number;
  }> {
    for (const { writer, weights } of [this.limited, this.rest]) {
      const entry = new Entries(writer.out.view()).open(0, writer.out.length);
      for (let at = 0; entry.next(); at++) yield { entry, writer, at, weight: weights[at]! };
    }
  }
}

/** Visits each key once, the stored ones first. */
function merge(
  stored: Page[],
  { byKey, bytes }: FreshSums,
  visit: (key: string, label: string, tally: t.Tally, active: boolean) => void,
): void {
  const reader = new ByteReader(bytes);
  const merged = new Uint8Array(byKey.keys.length);
  const tally = t.newNotedTally();
  const addFresh = (index: number): void => {
    merged[index] = 1;
    for (reader.at of byKey.placesOf(index)) readValues(reader, tally);
  };

  for (const page of stored) {
    for (const entry = entriesOf(page); entry.next() && entry.nextCell();) {
      const key = entry.key();
      const index = byKey.indexOf(key);
      t.clearTally(tally);
      if (index !== undefined) addFresh(index);
      const freshSeen = tally[t.LAST_SEEN];
      entry.addTo(tally);
      const isFreshLater = index !== undefined && tally[t.LAST_SEEN] === freshSeen;
      visit(key, isFreshLater ? byKey.labels[index]! : entry.label(), tally, index !== undefined);
    }
  }
  for (const [index, key] of byKey.keys.entries()) {
    if (merged[index]) continue;
    t.clearTally(tally);
    addFresh(index);
    visit(key, byKey.labels[index]!, tally, true);
  }
}
