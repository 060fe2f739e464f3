import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { MAX_OVERRIDES_PER_POLICY } from '@spillway/contracts';
import { isUtf8 } from 'node:buffer';
import { nextSlice, Problem, sliceIsOver } from '../../platform';
import type { InputProblems } from '../changes/input-problems';
import { findHeader, readRows, type CsvTable } from './csv-table';
import type { CsvOptions, FileFacts, RowReader } from './row-reader';

/** What Excel's plain "CSV" is in Western Europe and the Americas. */
const LEGACY_ENCODING = 'windows-1252';
const MAX_LINES = MAX_OVERRIDES_PER_POLICY + 100_000;

/** Hands each row of a file to a reader, or throws the Problem that lists its bad rows. */
export async function readTable<Column extends string>(
  bytes: Buffer,
  table: CsvTable<Column>,
  options: CsvOptions,
  problems: InputProblems,
  readerFor: (file: FileFacts<Column>) => RowReader<Column>,
): Promise<void> {
  const known =
    getBOMEncoding(bytes) ??
    statedEncoding(options.encoding) ??
    (isUtf8(bytes) ? 'utf-8' : undefined);
  const encoding = known ?? LEGACY_ENCODING;
  const header = findHeader(bytes, encoding, table);
  if (!known)
    problems.warn('', {
      field: 'encoding',
      message: `The file is not UTF-8, and was read as ${LEGACY_ENCODING}`,
    });

  const rows = readerFor({ header, options, isEncodingAssumed: !known });
  const ambiguous: { cells: string[]; line: number }[] = [];
  const syntaxFault = await readRows(bytes, encoding, header, (cells, line) => {
    if (line > MAX_LINES) {
      problems.refuse(line, {
        field: 'file',
        message: `has more than ${MAX_LINES.toLocaleString('en')} lines`,
      });
      return false;
    }
    if (cells.every((cell) => cell.trim() === '')) return true;
    if (!rows.read(cells, line, 'put off')) ambiguous.push({ cells, line });
    return !problems.hasEnoughErrors;
  });
  if (syntaxFault)
    problems.refuse(syntaxFault.line, { field: 'row', message: syntaxFault.message });

  rows.numbers.decimal.settle();
  rows.dates.order.settle();
  for (const { cells, line } of ambiguous) {
    if (!rows.read(cells, line, 'refuse') || problems.hasEnoughErrors) break;
    if (sliceIsOver()) await nextSlice();
  }
  problems.errors.sort((a, b) => a.line! - b.line!);
  problems.assertValid();
  if (rows.dates.assumedUtc) {
    problems.warn('', {
      field: table.dateColumn,
      message: 'Dates that name no zone were read as UTC. Set timeZone for another',
    });
  }
}

function statedEncoding(label: string | undefined): string | undefined {
  try {
    return label && new TextDecoder(label).encoding;
  } catch {
    throw Problem.invalidField(
      'encoding',
      'must be the name of an encoding, such as "windows-1250" or "shift_jis"',
    );
  }
}
