/** So many items are stored, read or sent at once. */
export const BATCH_LENGTH = 1000;

export function* batchesOf<Item>(items: Iterable<Item>, length = BATCH_LENGTH): Generator<Item[]> {
  let batch: Item[] = [];
  for (const item of items) {
    if (batch.push(item) < length) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}
