import { batchesOf } from '../../platform/batches';
import { getOrAdd, groupBy } from '../maps';
import { ByteWriter } from './bytes';
import { JournalMinute, nameOf } from './journal-minute';
import type { StoredJournalRow } from './journal.store';
import { MINUTE, PACKED_STEPS, roundDown, type BlockId, type BlockSpan } from './layout';
import { pageBatchesOf, type PageBatch } from './page-batches';
import type { Page } from './pages';
import { SummedBlock, type FavouredKeys } from './summed-block';

/** These keep the main thread's part of each call short. */
const POLICIES_PER_READ = 100;
const KEYS_PER_LOOKUP = 500;

export interface RollupInput {
  rows: StoredJournalRow[];
  /** By step. */
  firstMinutesKept: Map<number, number>;
}

export interface RollupHost {
  /** What these blocks hold now, and how many keys each may name. */
  read(blocks: BlockId[]): Promise<{ pages: Page[]; caps: number[] }>;
  favouredAmong(block: BlockId, keys: string[]): Promise<FavouredKeys>;
  write(batch: PageBatch): Promise<unknown>;
}

/** Works out the pages that these rows of the journal add and replace. */
export async function rollUp(input: RollupInput, host: RollupHost): Promise<void> {
  const isKept = ({ step, minute }: BlockSpan): boolean =>
    minute >= input.firstMinutesKept.get(step)!;
  const byPolicy = groupBy(
    JournalMinute.allIn(input.rows),
    ({ block }) => `${block.sheet} ${block.policy}`,
  );
  for (const some of batchesOf(byPolicy.values(), POLICIES_PER_READ)) {
    // Taken out, so that what is done can be freed.
    const minutes = some.flatMap((ofPolicy) => ofPolicy.splice(0));
    for (const batch of pageBatchesOf(await changesFor(minutes, isKept, host)))
      await host.write(batch);
  }
}

async function changesFor(
  minutes: JournalMinute[],
  isKept: (span: BlockSpan) => boolean,
  host: RollupHost,
): Promise<(BlockId | Page)[]> {
  const changes: (BlockId | Page)[] = [];
  const sums = new ByteWriter();
  const seconds = groupBy((await host.read(minutes.map(({ block }) => block))).pages, nameOf);
  for (const minute of minutes) {
    const pages = minute.secondPages(seconds.get(nameOf(minute.block)) ?? [], sums);
    if (isKept(minute.block)) changes.push(...pages);
  }

  for (const step of PACKED_STEPS) {
    const byBlock = new Map<string, { id: BlockId; within: JournalMinute[] }>();
    for (const minute of minutes) {
      const id = { ...minute.block, step, minute: roundDown(minute.block.minute, step / MINUTE) };
      if (isKept(id)) getOrAdd(byBlock, nameOf(id), () => ({ id, within: [] })).within.push(minute);
    }
    if (byBlock.size === 0) continue;
    const targets = [...byBlock.values()];
    const { pages, caps } = await host.read(targets.map(({ id }) => id));
    const stored = groupBy(pages, nameOf);
    for (const [at, { id, within }] of targets.entries()) {
      const fresh = { byKey: JournalMinute.sumsOf(within), bytes: sums.view() };
      const block = new SummedBlock(id, stored.get(nameOf(id)) ?? [], fresh);
      if (block.size > caps[at]!) {
        const favoured: FavouredKeys[] = [];
        for (const keys of batchesOf(block.keys(), KEYS_PER_LOOKUP))
          favoured.push(await host.favouredAmong(id, keys));
        block.foldTo(caps[at]!, favoured);
      }
      changes.push(id, ...block.pages());
    }
  }
  return changes;
}
