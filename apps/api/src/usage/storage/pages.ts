import { crc32 } from 'node:zlib';
import { ByteWriter } from './bytes';
import { Entries } from './entries';
import { pack, unpack, type Packed } from './format';
import { BY_SECOND, MINUTE, type BlockId, type BlockSpan } from './layout';

/** Before compression. One takes a fraction of a millisecond to compress or to search. */
export const PAGE_BYTES = 16 * 1024;

const LEFT_OUT = -1;

export interface Page extends BlockId, Packed {
  limited: boolean;
  /** It holds the keys whose hash leaves `part` when divided by `parts`. */
  part: number;
  parts: number;
}

export function hashOf(key: string): number {
  return crc32(key);
}

export function entriesOf(page: BlockSpan & Packed): Entries {
  const bytes = unpack(page);
  const entries = new Entries(bytes).open(page.minute * MINUTE, bytes.length);
  entries.summed = page.step !== BY_SECOND;
  return entries;
}

/** Collects a block's limited keys, or its other keys, and cuts them into pages. */
export class PageWriter {
  readonly out = new ByteWriter();
  private readonly hashes: number[] = [];
  private readonly ends: number[] = [];

  constructor(
    private readonly block: BlockId,
    private readonly limited: boolean,
  ) {}

  /** Call it after writing each entry to `out`. */
  wrote(key: string): void {
    this.hashes.push(hashOf(key));
    this.ends.push(this.out.length);
  }

  /** `entry` counts those written, from 0. */
  leaveOut(entry: number): void {
    this.hashes[entry] = LEFT_OUT;
  }

  pages(): Page[] {
    const all = this.out.view();
    const parts = Math.ceil(all.length / PAGE_BYTES);
    const writers = Array.from({ length: parts }, () => new ByteWriter());
    const { hashes, ends } = this;
    for (const [entry, hash] of hashes.entries())
      if (hash !== LEFT_OUT) writers[hash % parts]!.append(all, ends[entry - 1] ?? 0, ends[entry]);
    const pages: Page[] = [];
    for (const [part, writer] of writers.entries()) {
      if (writer.length === 0) continue;
      pages.push({
        ...this.block,
        limited: this.limited,
        part,
        parts,
        ...pack(writer.view()),
      });
    }
    return pages;
  }
}
