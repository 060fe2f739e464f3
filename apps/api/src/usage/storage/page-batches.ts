import type { BlockId } from './layout';
import type { Page } from './pages';

/** On the embedded database a quota's grant waits for the statement in hand, so each is short. */
const BATCH_ROWS = 100;
const BATCH_BYTES = 64 * 1024;

/** One step of a rewrite, as SQL parameters: a few flat values are cheap to send and to hold. */
export interface PageBatch {
  /** JSON: the blocks whose earlier pages go. */
  replaced: string;
  /** JSON: the new pages, each with the `start` and `length` of its bytes in `data`. */
  pages: string;
  data: Uint8Array;
}

/** Each change is a block to empty, or a page to add. */
export function* pageBatchesOf(changes: Iterable<BlockId | Page>): Generator<PageBatch> {
  let replaced: BlockId[] = [];
  let pages: Page[] = [];
  let bytes = 0;
  const finish = (): PageBatch => {
    const all = new Uint8Array(bytes);
    let start = 0;
    const rows = pages.map(({ data, ...page }) => {
      all.set(data, start);
      start += data.length;
      return { ...page, start: start - data.length + 1, length: data.length };
    });
    const batch = { replaced: JSON.stringify(replaced), pages: JSON.stringify(rows), data: all };
    [replaced, pages, bytes] = [[], [], 0];
    return batch;
  };
  for (const change of changes) {
    if ('data' in change) {
      pages.push(change);
      bytes += change.data.length;
    } else replaced.push(change);
    if (Math.max(pages.length, replaced.length) >= BATCH_ROWS || bytes >= BATCH_BYTES)
      yield finish();
  }
  if (pages.length + replaced.length > 0) yield finish();
}
