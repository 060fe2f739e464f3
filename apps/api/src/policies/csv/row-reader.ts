import { pastedKeySchema, type ImportQuery } from '@spillway/contracts';
import type { InputProblems } from '../changes/input-problems';
import { CellFault } from './cell-fault';
import { fromCell } from './cell-text';
import { columnNamed, type CsvHeader } from './csv-table';
import { DateCells } from './date-cells';
import { NumberCells } from './number-cells';
import { isRoundedNumber, type NumericKeys } from './numeric-keys';
import { OtherColumns, type SimilarColumn } from './other-columns';

export type CsvOptions = Partial<
  Pick<ImportQuery, 'dateOrder' | 'decimal' | 'timeZone' | 'encoding' | 'ignoreUnknownColumns'>
>;

/** What is known of a file before its first row. */
export interface FileFacts<Column extends string> {
  header: CsvHeader<Column>;
  options: CsvOptions;
  isEncodingAssumed: boolean;
  /** Set if the import prunes. */
  numericKeys?: NumericKeys | undefined;
}

export type CsvRow<Column extends string> = Partial<Record<Column, unknown>>;

export const NO_VALUE = /^(?:-|–|—|n\/?a|null|none|\\N)$/i;
export const TOTAL = /^(?:grand |sub-?)?(?:total|sum)s?:?$/i;
const MAX_KEY_CELL_LENGTH = pastedKeySchema.maxLength!;

/** Reads the cells of each row, by the rules that every kind of file shares. */
export abstract class RowReader<Column extends string> {
  readonly numbers: NumberCells;
  readonly dates: DateCells;
  private readonly others: OtherColumns;
  private readonly emptyRow: CsvRow<Column>;

  constructor(
    private readonly file: FileFacts<Column>,
    private readonly problems: InputProblems,
    private readonly plans: ReadonlySet<string>,
    lookalikes: SimilarColumn[],
  ) {
    const { header, options } = file;
    const lowerCased = new Set([...plans].map((plan) => plan.toLowerCase()));
    const ofPlans: SimilarColumn = ['plan', (text) => lowerCased.has(text.toLowerCase())];
    this.numbers = new NumberCells(options.decimal, header.delimiter);
    this.dates = new DateCells(options);
    this.others = new OtherColumns(
      header,
      problems,
      [ofPlans, ...lookalikes],
      options.ignoreUnknownColumns ?? false,
    );
    this.emptyRow = Object.fromEntries(
      header.table.columns.map((column) => [column, undefined]),
    ) as CsvRow<Column>;
  }

  /** Returns false for a row that was put off, to be read again once the whole file has been seen. */
  read(cells: string[], line: number, ifAmbiguous: 'put off' | 'refuse'): boolean {
    const { columns, table } = this.file.header;
    const keyColumn = table.columns[0]!;
    if (this.repeatsHeader(cells)) return true;
    const row = { ...this.emptyRow };
    const faults: [string, CellFault][] = [];
    for (const [index, cell] of cells.entries()) {
      if (cell === '') continue;
      const column = columns[index];
      const value = !column
        ? this.others.check(cell, index, line)
        : column === keyColumn
          ? this.keyOf(cell)
          : this.cellOf(column, cell);
      if (value instanceof CellFault) faults.push([column ?? 'row', value]);
      if (column) row[column] = value;
    }
    const fault = row[keyColumn] === undefined ? 'is empty' : this.faultOf(row, cells);
    if (fault)
      faults.push([row[keyColumn] === undefined ? keyColumn : 'row', new CellFault(fault)]);

    if (faults.length === 0) {
      if (this.accept(row, line)) this.warnOfSuspectKey(keyColumn, row[keyColumn] as string, line);
      return true;
    }
    if (ifAmbiguous === 'put off' && faults.some(([, { isAmbiguous }]) => isAmbiguous))
      return false;
    for (const [field, { message }] of faults) this.problems.refuse(line, { field, message });
    return true;
  }

  /** A cell's value, its CellFault, or undefined if it has none. */
  protected abstract cellOf(column: Column, cell: string): unknown;
  /** What is wrong with a row as a whole, as with a footer. */
  protected abstract faultOf(row: CsvRow<Column>, cells: string[]): string | undefined;
  /** Returns whether the row was kept. */
  protected abstract accept(row: CsvRow<Column>, line: number): boolean;

  protected textOf(cell: string, maxLength: number): string | CellFault {
    const text = fromCell(cell);
    return text.length > maxLength
      ? new CellFault(`must be at most ${maxLength} characters`)
      : text;
  }

  /** An unknown plan is passed on, to be refused with the list of those that there are. */
  protected planOf(cell: string): string | undefined {
    if (this.plans.has(cell)) return cell;
    const text = cell.trim();
    const alike = [...this.plans].filter((plan) => plan.toLowerCase() === text.toLowerCase());
    if (alike.length === 1) return alike[0];
    return alike.length === 0 && (text === '' || NO_VALUE.test(text)) ? undefined : text;
  }

  private repeatsHeader(cells: string[]): boolean {
    const { names, columns, table } = this.file.header;
    // In a file of one column, "id" may as well be an id.
    if (cells.length < 2 || cells[0]!.trim().length !== names[0]!.trim().length) return false;
    return cells.every((cell, index) => columnNamed(table, cell) === columns[index]);
  }

  private keyOf(cell: string): string | CellFault {
    const key = this.textOf(cell, MAX_KEY_CELL_LENGTH);
    if (typeof key === 'string' && this.file.isEncodingAssumed && /\P{ASCII}/u.test(key)) {
      return new CellFault(
        'is not UTF-8, and a key is never guessed. Save the file as "CSV UTF-8", or set encoding, such as "windows-1252"',
      );
    }
    return key;
  }

  /** A key is taken as it is written, but these two are more often accidents than keys. */
  private warnOfSuspectKey(field: string, key: string, line: number): void {
    this.file.numericKeys?.note(key, line);
    if (key !== key.trim())
      this.problems.warn(line, {
        field,
        message: 'starts or ends with a space, which is part of the key',
      });
    if (isRoundedNumber(key)) {
      this.problems.warn(line, {
        field,
        message:
          'looks like a long number that a spreadsheet has rounded. Format the column as text',
      });
    }
  }
}
