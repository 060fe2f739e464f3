import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { MAX_OVERRIDES_PER_POLICY, type Policy } from '@spillway/contracts';
import { isUtf8 } from 'node:buffer';
import { nextSlice, Problem, sliceIsOver } from '../../platform';
import { WantedOverrides } from '../overrides/wanted-overrides';
import { findHeader, readRows } from './csv-table';
import type { NumericKeys } from './numeric-keys';
import { RowReader, type CsvOptions } from './row-reader';

/** What Excel's plain "CSV" is in Western Europe and the Americas. */
const LEGACY_ENCODING = 'windows-1252';
const MAX_LINES = MAX_OVERRIDES_PER_POLICY + 100_000;

/** Reads a file of overrides for one policy, or throws the Problem that lists its bad rows. */
export async function readOverrides(
  bytes: Buffer,
  policy: Policy,
  options: CsvOptions = {},
  numericKeys?: NumericKeys,
): Promise<WantedOverrides> {
  const known =
    getBOMEncoding(bytes) ??
    statedEncoding(options.encoding) ??
    (isUtf8(bytes) ? 'utf-8' : undefined);
  const encoding = known ?? LEGACY_ENCODING;
  const header = findHeader(bytes, encoding);
  const wanted = new WantedOverrides(policy, 'skip');
  wanted.keepsNotes = !header.columns.includes('note');
  if (!known)
    wanted.warn('', {
      field: 'encoding',
      message: `The file is not UTF-8, and was read as ${LEGACY_ENCODING}`,
    });

  const rows = new RowReader(header, wanted, options, !known, numericKeys);
  const ambiguous: { cells: string[]; line: number }[] = [];
  const syntaxFault = await readRows(bytes, encoding, header, (cells, line) => {
    if (line > MAX_LINES) {
      wanted.refuse(line, {
        field: 'file',
        message: `has more than ${MAX_LINES.toLocaleString('en')} lines`,
      });
      return false;
    }
    if (cells.every((cell) => cell.trim() === '')) return true;
    if (!rows.read(cells, line, 'put off')) ambiguous.push({ cells, line });
    return !wanted.hasEnoughErrors;
  });
  if (syntaxFault) wanted.refuse(syntaxFault.line, { field: 'row', message: syntaxFault.message });

  rows.numbers.decimal.settle();
  rows.dates.order.settle();
  for (const { cells, line } of ambiguous) {
    if (!rows.read(cells, line, 'refuse') || wanted.hasEnoughErrors) break;
    if (sliceIsOver()) await nextSlice();
  }
  wanted.errors.sort((a, b) => a.line! - b.line!);
  wanted.assertValid();
  if (rows.dates.assumedUtc) {
    wanted.warn('', {
      field: 'expiresAt',
      message: 'Dates that name no zone were read as UTC. Set timeZone for another',
    });
  }
  return wanted;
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
