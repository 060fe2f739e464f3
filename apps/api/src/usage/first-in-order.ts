import { batchesOf, nextSlice, sliceIsOver } from '../platform';

type Compare<Item> = (a: Item, b: Item) => number;

/** So many are sorted in well under a millisecond. */
const BATCH = 256;

/** The first `count` items in the order of `compare`, past `after` if given, without sorting the rest. */
export async function firstInOrder<Item>(
  items: Iterable<Item>,
  count: number,
  compare: Compare<Item>,
  after?: Item,
): Promise<Item[]> {
  let first: Item[] = [];
  let batch: Item[] = [];
  for (const some of batchesOf(items, BATCH)) {
    const last = first[count - 1];
    for (const item of some) {
      if (last !== undefined && compare(item, last) >= 0) continue;
      if (after === undefined || compare(item, after) > 0) batch.push(item);
    }
    if (batch.length >= Math.max(BATCH, count)) {
      first = await merged(first, await sorted(batch, compare), compare, count);
      batch = [];
    }
    if (sliceIsOver()) await nextSlice();
  }
  return merged(first, await sorted(batch, compare), compare, count);
}

async function sorted<Item>(items: Item[], compare: Compare<Item>): Promise<Item[]> {
  if (sliceIsOver()) await nextSlice();
  if (items.length <= BATCH) return items.sort(compare);
  const half = items.length >> 1;
  const left = await sorted(items.slice(0, half), compare);
  return merged(left, await sorted(items.slice(half), compare), compare, items.length);
}

async function merged<Item>(
  a: Item[],
  b: Item[],
  compare: Compare<Item>,
  most: number,
): Promise<Item[]> {
  const all: Item[] = [];
  for (let inA = 0, inB = 0; all.length < Math.min(most, a.length + b.length);) {
    const takesA = inB === b.length || (inA < a.length && compare(a[inA]!, b[inB]!) <= 0);
    if (all.push(takesA ? a[inA++]! : b[inB++]!) % BATCH === 0 && sliceIsOver()) await nextSlice();
  }
  return all;
}
