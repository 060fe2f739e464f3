import { hashSecretKey, isHashedKey } from '@spillway/contracts/keys';
import { groupBy } from '../maps';
import { ByteWriter } from './bytes';
import { beginEntry, writeCell, writeValues, type Entries } from './entries';
import { pack } from './format';
import { BY_SECOND, MINUTE, OTHER_KEY, type BlockId } from './layout';
import { nameOfNote, noteNamed, type Note } from './notes';
import { pageBatchesOf, type PageBatch } from './page-batches';
import { entriesOf, PageWriter, type Page } from './pages';
import { PlacesByKey } from './places-by-key';
import { SummedBlock } from './summed-block';
import { addNote, clearTally, newNotedTally, type Tally } from './tally';

export type NoteEdit = (note: Note) => Note;

export const hashed = (key: string): string => (isHashedKey(key) ? key : hashSecretKey(key));

export const withoutPrefix: NoteEdit = (note) =>
  note.kind === 'limit' ? { ...note, limit: { ...note.limit, prefix: undefined } } : note;

/** Undefined if the page does not have the key. */
export function withoutKey(page: Page, key: string): Buffer | undefined {
  for (const entry = entriesOf(page); entry.next();) {
    if (entry.key() !== key) continue;
    const rest = new ByteWriter();
    rest.append(entry.reader.bytes, 0, entry.start);
    rest.append(entry.reader.bytes, entry.end);
    return pack(rest.view()).data;
  }
  return undefined;
}

/** Undefined if the edit changes no note of the page. */
export function withNotesEdited(page: Page, edit: NoteEdit): Buffer | undefined {
  const editor = new CellEditor(edit);
  const out = new ByteWriter();
  for (const entry = entriesOf(page); entry.next();) editor.copy(entry, entry.key(), page, out);
  return editor.hasChanged ? pack(out.view()).data : undefined;
}

/** A task for a worker. `pages` are whole blocks of one policy and step. */
export function hashPages(pages: Page[]): PageBatch[] {
  const blocks = groupBy(pages, ({ minute }) => minute).values();
  return [...pageBatchesOf([...blocks].flatMap(withKeysHashed))];
}

/** The block and all its pages anew, since a key's name decides its page. Empty if no name changes. */
function withKeysHashed(pages: Page[]): (BlockId | Page)[] {
  const { sheet, step, minute, policy } = pages[0]!;
  const block: BlockId = { sheet, step, minute, policy };
  const editor = new CellEditor(withoutPrefix);
  const writers = [new PageWriter(block, false), new PageWriter(block, true)];
  const sums = { byKey: new PlacesByKey(), out: new ByteWriter() };
  let isRenamed = false;
  for (const page of pages) {
    for (const entry = entriesOf(page); entry.next();) {
      const old = entry.key();
      const key = old === OTHER_KEY ? old : hashed(old);
      isRenamed ||= key !== old;
      if (step === BY_SECOND) {
        const writer = writers[Number(page.limited)]!;
        editor.copy(entry, key, page, writer.out);
        writer.wrote(key);
      } else if (entry.nextCell()) {
        sums.byKey.add(key, entry.label(), sums.out.length);
        writeValues(sums.out, editor.read(entry));
      }
    }
  }
  if (!isRenamed) return [];
  if (step === BY_SECOND) return [block, ...writers.flatMap((writer) => writer.pages())];
  // Keys that get the same name are summed.
  const fresh = { byKey: sums.byKey, bytes: sums.out.view() };
  return [block, ...new SummedBlock(block, [], fresh).pages()];
}

export class CellEditor {
  hasChanged = false;
  private readonly tally = newNotedTally();
  private readonly names = new Map<string, string>();

  constructor(private readonly edit: NoteEdit) {}

  copy(entry: Entries, key: string, page: Page, out: ByteWriter): void {
    const cells = beginEntry(out, key, entry.label());
    while (entry.nextCell()) writeCell(out, entry.second - page.minute * MINUTE, this.read(entry));
    out.endRun(cells);
  }

  /** Valid until the next call. */
  read(cell: Entries): Tally {
    return this.edited(cell.addTo(clearTally(this.tally)));
  }

  edited(tally: Tally): Tally {
    for (const [name, count] of [...tally.notes!]) {
      const edited = this.names.get(name) ?? nameOfNote(this.edit(noteNamed(name)));
      this.names.set(name, edited);
      if (edited === name) continue;
      this.hasChanged = true;
      tally.notes!.delete(name);
      addNote(tally, edited, count);
    }
    return tally;
  }
}
