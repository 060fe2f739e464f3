import { CsvError, parse } from 'csv-parse';
import { parse as parseText } from 'csv-parse/sync';
import { pipeline } from 'node:stream/promises';
import { nextSlice, Problem } from '../../platform';

const CHUNK_BYTES = 4 * 1024;
const MAX_ROW_BYTES = 128 * 1024;
const MAX_BYTES_TO_HEADER = 16 * 1024;
const MAX_LINES_ABOVE_HEADER = 50;
const MAX_HEADER_LENGTH = 4096;
const DELIMITERS = [',', ';', '\t', '|'];
const LINE_BREAKS = ['\r\n', '\n', '\r'];
const LINE_BREAK = /\r\n|\n|\r/g;

const QUOTE_HELP = 'Put a cell that holds a quote in quotes, and double the ones inside it';
const SYNTAX_FAULTS: Partial<Record<CsvError['code'], string>> = {
  CSV_QUOTE_NOT_CLOSED: `has a quote that is never closed. ${QUOTE_HELP}`,
  CSV_MAX_RECORD_SIZE: `is longer than ${MAX_ROW_BYTES / 1024} KiB, or has a quote that is never closed`,
};

/** The columns of one kind of file. */
export interface CsvTable<Column extends string = string> {
  /** What a row is, as in "an override". */
  noun: string;
  /** The first is required, and holds the key. */
  columns: readonly Column[];
  /** Other names for them, in lower case and without spaces. */
  aliases: ReadonlyMap<string, Column>;
  /** The one that holds dates. */
  dateColumn: Column;
}

export interface CsvHeader<Column extends string = string> {
  table: CsvTable<Column>;
  line: number;
  delimiter: string;
  /** As they are written. */
  names: string[];
  columns: (Column | undefined)[];
}

export function columnNamed<Column extends string>(
  table: CsvTable<Column>,
  name: string,
): Column | undefined {
  const plain = name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
  return table.columns.find((column) => column.toLowerCase() === plain) ?? table.aliases.get(plain);
}

/** The header is the line near the top that names the key and the most other columns. It also tells the delimiter. */
export function findHeader<Column extends string>(
  bytes: Buffer,
  encoding: string,
  table: CsvTable<Column>,
): CsvHeader<Column> {
  const keyColumn = table.columns[0]!;
  const start = new TextDecoder(encoding).decode(bytes.subarray(0, MAX_BYTES_TO_HEADER), {
    stream: true,
  });
  const lines = start.split(LINE_BREAK, MAX_LINES_ABOVE_HEADER + 1);
  const known = (header: CsvHeader): number => header.columns.filter(Boolean).length;
  let best: CsvHeader<Column> | undefined;
  for (const [index, text] of lines.entries()) {
    if (text.length > MAX_HEADER_LENGTH || !text.toLowerCase().includes(keyColumn)) continue;
    for (const delimiter of DELIMITERS) {
      const [names = []] = parseText(text, {
        delimiter,
        relax_quotes: true,
        skip_records_with_error: true,
      });
      const header = {
        table,
        line: index + 1,
        delimiter,
        names,
        columns: names.map((name) => columnNamed(table, name)),
      };
      if (header.columns.includes(keyColumn) && (!best || known(header) > known(best)))
        best = header;
    }
    // Below a header that is plainly one, a row of data may be anything.
    if (best && known(best) > 1) break;
  }
  if (best) return best;
  if (start.startsWith('PK\x03\x04'))
    throw Problem.invalidField('file', 'is a workbook or a zip archive. Save the sheet as CSV');
  if (start.trim() === '') throw Problem.invalidField('file', 'is empty');
  throw Problem.invalidField(
    keyColumn,
    `no header row has this column. The columns are ${table.columns.join(', ')}`,
  );
}

/** Calls `onRow` for each row below the header, with the line where it starts, until it returns false. */
export async function readRows(
  bytes: Buffer,
  encoding: string,
  header: CsvHeader,
  onRow: (cells: string[], line: number) => boolean,
): Promise<{ line: number; message: string } | undefined> {
  let line = header.line;
  let isWanted = true;
  let bytesInRow = 0;
  const parser = parse({
    delimiter: header.delimiter,
    record_delimiter: LINE_BREAKS,
    relax_column_count: true,
    // Spaces around a key are part of it, unless the header shows that the file is written with them.
    trim: header.names.some((name) => name !== name.trim()),
  });
  parser.on('data', (cells: string[]) => {
    if (line > header.line) isWanted &&= onRow(cells, line);
    line++;
    // For each row of another length than its first, the parser builds an error and its stack, even
    // when told to relax. That is many times slower than a row, so every row passes as the first.
    Object.assign(parser.info, { records: 0 });
    bytesInRow = 0;
    for (const cell of cells)
      if (cell.includes('\n') || cell.includes('\r')) line += cell.match(LINE_BREAK)!.length;
  });

  async function* text(): AsyncGenerator<string> {
    const decoder = new TextDecoder(encoding);
    const aboveHeader = new RegExp(String.raw`^(?:[^\r\n]*(?:\r\n|\n|\r|$)){${header.line - 1}}`);
    yield decoder
      .decode(bytes.subarray(0, MAX_BYTES_TO_HEADER), { stream: true })
      .replace(aboveHeader, '');
    for (let at = MAX_BYTES_TO_HEADER; at < bytes.length && isWanted; at += CHUNK_BYTES) {
      await nextSlice();
      // The parser's own limit does not count delimiters, of which a row could hold millions.
      if ((bytesInRow += CHUNK_BYTES) > MAX_ROW_BYTES)
        throw new CsvError('CSV_MAX_RECORD_SIZE', '');
      yield decoder.decode(bytes.subarray(at, at + CHUNK_BYTES), { stream: true });
    }
    yield decoder.decode();
  }

  try {
    await pipeline(text, parser);
    return undefined;
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    return isWanted
      ? { line, message: SYNTAX_FAULTS[error.code] ?? `has a stray quote. ${QUOTE_HELP}` }
      : undefined;
  }
}
