// The event loop also serves leases, whose round trip is well under a millisecond. Long work
// belongs in a worker (workers/pool.ts). Work that walks this thread's own state, such as the catalog
// or the ledger, cannot go there: it runs in slices of time, with a turn for all else between them.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

const SLICE_MS = 0.5;
const LONGEST_SLICE_MS = 4;
const OVERRUN_MS = 10;
const LONGEST_REST_MS = 100;
const VISITS_PER_CLOCK_READ = 16;

/** Unset while no work is under way in this turn of the event loop. */
let sliceEndsAtMs: number | undefined;
let closing: NodeJS.Immediate | undefined;
/** Shared by all loops, so that many short ones in a row also give way. */
let visits = 0;

function beginSlice(lengthMs: number): number {
  closing ??= setImmediate(() => (sliceEndsAtMs = closing = undefined));
  return (sliceEndsAtMs = performance.now() + lengthMs);
}

/** In a long loop: `if (sliceIsOver()) await nextSlice()`. */
export function sliceIsOver(): boolean {
  return performance.now() >= (sliceEndsAtMs ?? beginSlice(SLICE_MS));
}

export async function nextSlice(): Promise<void> {
  const leftAtMs = performance.now();
  const overrunMs = leftAtMs - (sliceEndsAtMs ?? leftAtMs);
  // A long overrun means that the garbage collector has fallen behind, and is making whoever
  // allocates do its work. A rest lets it catch up.
  await (overrunMs > OVERRUN_MS ? sleep(Math.min(overrunMs, LONGEST_REST_MS)) : nextTurn());
  // On a saturated loop slices grow, or the work would fall ever further behind.
  const awayMs = performance.now() - leftAtMs;
  beginSlice(Math.min(LONGEST_SLICE_MS, Math.max(SLICE_MS, awayMs / 2)));
}

/** For many short visits: the clock is read only now and then. */
export async function visitAll<Item>(
  items: Iterable<Item>,
  visit: (item: Item) => unknown,
): Promise<void> {
  for (const item of items) {
    visit(item);
    visits = (visits + 1) % VISITS_PER_CLOCK_READ;
    if (visits === 0 && sliceIsOver()) await nextSlice();
  }
}
