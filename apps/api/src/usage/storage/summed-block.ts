import { nextSlice, sliceIsOver, visitAll } from '../../platform';
import { amongHighest } from '../best';
import { ByteReader } from './bytes';
import { Entries, readValues, writeEntry } from './entries';
import { OTHER_KEY, type BlockId } from './layout';
import { entriesOf, PageWriter, type Page } from './pages';
import type { PlacesByKey } from './places-by-key';
import * as t from './tally';

/** Keys that are being added to count for more, so that a newcomer has time to outweigh those in place. */
const ACTIVE_WEIGHT = t.OVERRIDDEN_WEIGHT / 2;

export interface KeyLimit {
  cap: number;
  isOverridden(key: string): boolean;
  /** Such keys do not count towards the cap. */
  isAlwaysKept(key: string): boolean;
}

/** Sums to add to a block: each key's places are those of values in `bytes`. */
export interface FreshSums {
  byKey: PlacesByKey;
  bytes: Buffer;
}

/**
 * A summed block's pages, with fresh sums added, and the keys that matter least folded into "other".
 * Stored keys pass through one at a time: holding them all would keep the garbage collector busy.
 */
export async function rewriteSums(
  id: BlockId,
  stored: Page[],
  fresh: FreshSums,
  { cap, isOverridden, isAlwaysKept }: KeyLimit,
): Promise<Page[]> {
  const limited = { writer: new PageWriter(id, true), weights: [] as number[] };
  const rest = { writer: new PageWriter(id, false), weights: [] as number[] };
  const other = t.newTally();
  let room = cap;
  await merge(stored, fresh, (key, label, tally, active) => {
    if (key === OTHER_KEY) return void t.addTally(other, tally);
    const limitedCalls = t.limitedOf(tally);
    const { writer, weights } = limitedCalls > 0 ? limited : rest;
    writeEntry(writer.out, key, label, tally);
    writer.wrote(key);
    if (isAlwaysKept(key)) {
      room++;
      return void weights.push(Infinity);
    }
    weights.push(
      t.weightOf(limitedCalls, tally[t.ADMITTED]!) +
        (active ? ACTIVE_WEIGHT : 0) +
        (isOverridden(key) ? t.OVERRIDDEN_WEIGHT : 0),
    );
  });

  if (limited.weights.length + rest.weights.length > room) {
    const isHeavy = amongHighest(new Float64Array(limited.weights.concat(rest.weights)), room);
    for (const { writer, weights } of [limited, rest]) {
      const entry = new Entries(writer.out.view()).open(0, writer.out.length);
      await visitAll(weights.keys(), (at) => {
        entry.next();
        if (isHeavy(weights[at]!)) return;
        entry.nextCell();
        entry.addTo(other);
        writer.leaveOut(at);
      });
    }
  }
  if (other[t.LAST_SEEN]) {
    writeEntry(limited.writer.out, OTHER_KEY, '', other);
    limited.writer.wrote(OTHER_KEY);
  }
  return [...(await limited.writer.pages()), ...(await rest.writer.pages())];
}

/** Visits each key once, the stored ones first. */
async function merge(
  stored: Page[],
  { byKey, bytes }: FreshSums,
  visit: (key: string, label: string, tally: t.Tally, active: boolean) => void,
): Promise<void> {
  const reader = new ByteReader(bytes);
  const merged = new Uint8Array(byKey.keys.length);
  const tally = t.newNotedTally();
  const addFresh = (index: number): void => {
    merged[index] = 1;
    for (reader.at of byKey.placesOf(index)) readValues(reader, tally);
  };

  let visited = 0;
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
      if (++visited % 32 === 0 && sliceIsOver()) await nextSlice();
    }
  }
  await visitAll(merged.keys(), (index) => {
    if (merged[index]) return;
    t.clearTally(tally);
    addFresh(index);
    visit(byKey.keys[index]!, byKey.labels[index]!, tally, true);
  });
}
