import { getOrAdd } from '../maps';
import { ByteWriter } from './bytes';
import { Entries } from './entries';
import { pack, type Packed } from './format';
import { HOUR, minuteOf, type Sheet } from './layout';
import { PAGE_BYTES } from './pages';

/** Entries of one policy in one second. A journal row is a list of these: policy, second, run. */
export interface Section {
  sheet: Sheet;
  limited: boolean;
  policy: string;
  second: number;
  entries: Buffer;
}

export interface JournalRow extends Packed {
  sheet: Sheet;
  limited: boolean;
  firstMinute: number;
  lastMinute: number;
  size: number;
}

const ROW_BYTES = 2 * PAGE_BYTES;

/** Rows stay within an hour, which bounds how many blocks the rollup of one must rewrite. */
export function* journalRowsOf(sections: Iterable<Section>): Generator<JournalRow> {
  const drafts = new Map<string, Omit<JournalRow, 'size' | keyof Packed> & { out: ByteWriter }>();
  const finish = (name: string): JournalRow => {
    const { out, ...row } = drafts.get(name)!;
    drafts.delete(name);
    return { ...row, size: out.length, ...pack(out.view()) };
  };

  for (const { sheet, limited, policy, second, entries } of sections) {
    const minute = minuteOf(second);
    const name = `${sheet} ${limited} ${Math.floor(second / HOUR)}`;
    const draft = getOrAdd(drafts, name, () => ({
      sheet,
      limited,
      firstMinute: minute,
      lastMinute: minute,
      out: new ByteWriter(),
    }));
    draft.firstMinute = Math.min(draft.firstMinute, minute);
    draft.lastMinute = Math.max(draft.lastMinute, minute);
    draft.out.text(policy);
    draft.out.number(second);
    draft.out.number(entries.length);
    draft.out.append(entries);
    if (draft.out.length >= ROW_BYTES) yield finish(name);
  }
  for (const name of drafts.keys()) yield finish(name);
}

/** Opens each section of uncompressed journal rows in turn. */
export function* sectionsOf(
  bytes: Buffer,
): Generator<{ policy: string; second: number; entries: Entries }> {
  const entries = new Entries(bytes);
  const { reader } = entries;
  while (reader.at < bytes.length) {
    const policy = reader.text();
    const second = reader.number();
    const end = reader.run();
    yield { policy, second, entries: entries.open(second, end) };
    reader.at = end;
  }
}
