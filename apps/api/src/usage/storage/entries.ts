import { ByteReader, type ByteWriter } from './bytes';
import type { Cell } from './cell';
import { notesToStore } from './notes';
import { addNote, addValue, COLUMNS, exhaustedOf, type Tally } from './tally';

/*
 * entry:  key (text), label (text), a run of cells
 * cell:   2 × seconds after the base + (1 if exhausted), then values
 * values: column + 1 and its value, for each column that is not 0; any notes; then 0
 * notes:  NOTES, and a run of names (text), each with its count
 */
const NOTES = 127;

/** Returns what `out.endRun` needs, once the cells are written. */
export function beginEntry(out: ByteWriter, key: string, label: string): number {
  out.text(key);
  out.text(label);
  return out.beginRun();
}

export function writeCell(out: ByteWriter, secondsAfterBase: number, tally: Tally): void {
  out.number(2 * secondsAfterBase + (exhaustedOf(tally) > 0 ? 1 : 0));
  writeValues(out, tally);
}

export function writeValues(out: ByteWriter, tally: Tally): void {
  for (let column = 0; column < COLUMNS; column++) {
    if (tally[column] === 0) continue;
    out.number(column + 1);
    out.number(tally[column]!);
  }
  if (tally.notes?.size) {
    out.number(NOTES);
    const run = out.beginRun();
    for (const [name, count] of notesToStore(tally.notes)) {
      out.text(name);
      out.number(count);
    }
    out.endRun(run);
  }
  out.number(0);
}

/** An entry of one cell, at the base. */
export function writeEntry(out: ByteWriter, key: string, label: string, tally: Tally): void {
  const cells = beginEntry(out, key, label);
  writeCell(out, 0, tally);
  out.endRun(cells);
}

export function readValues(reader: ByteReader, into: Tally): Tally {
  for (let column = reader.number(); column > 0; column = reader.number()) {
    if (column === NOTES) readNotes(reader, into);
    else addValue(into, column - 1, reader.number());
  }
  return into;
}

function readNotes(reader: ByteReader, into: Tally): void {
  const end = reader.run();
  while (into.notes && reader.at < end) addNote(into, reader.text(), reader.number());
  reader.at = end;
}

function skipValues(reader: ByteReader): void {
  for (let column = reader.number(); column > 0; column = reader.number()) {
    if (column === NOTES) reader.at = reader.run();
    else reader.number();
  }
}

/** Steps through entries, and through each one's cells, decoding only what is asked for. */
export class Entries implements Cell {
  /** Where the current entry's bytes lie. */
  start = 0;
  end = 0;
  /** The current cell: its time, whether a call was exhausted, and where its values begin. */
  second = 0;
  exhausted = false;
  valuesAt = 0;
  summed = false;
  /** Cells outside these seconds are passed over. */
  fromSecond = 0;
  toSecond = Infinity;

  readonly reader: ByteReader;
  private readonly texts: ByteReader;
  private labelAt = 0;
  private baseSecond = 0;
  private entriesEnd = 0;

  constructor(bytes: Buffer) {
    this.reader = new ByteReader(bytes);
    this.texts = new ByteReader(bytes);
  }

  /** Reads the entries from where the reader stands up to `end`. */
  open(baseSecond: number, end: number): this {
    this.baseSecond = baseSecond;
    this.entriesEnd = end;
    this.end = this.reader.at;
    return this;
  }

  next(): boolean {
    const { reader } = this;
    reader.at = this.start = this.end;
    if (this.start >= this.entriesEnd) return false;
    reader.at = this.labelAt = reader.run();
    reader.at = reader.run();
    this.end = reader.run();
    this.valuesAt = 0;
    return true;
  }

  key(): string {
    this.texts.at = this.start;
    return this.texts.text();
  }

  label(): string {
    this.texts.at = this.labelAt;
    return this.texts.text();
  }

  nextCell(): boolean {
    const { reader } = this;
    do {
      if (reader.at === this.valuesAt) skipValues(reader);
      if (reader.at >= this.end) return false;
      const header = reader.number();
      this.second = this.baseSecond + (header >>> 1);
      this.exhausted = (header & 1) === 1;
      this.valuesAt = reader.at;
    } while (this.second < this.fromSecond || this.second >= this.toSecond);
    return true;
  }

  get empty(): boolean {
    return this.reader.bytes[this.valuesAt] === 0;
  }

  addTo(tally: Tally): Tally {
    this.reader.at = this.valuesAt;
    return readValues(this.reader, tally);
  }
}
