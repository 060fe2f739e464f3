import {
  durationSchema,
  MAX_NOTE_LENGTH,
  pastedKeySchema,
  planOf,
  type ImportQuery,
  type Override,
  type OverrideColumn,
} from '@spillway/contracts';
import type { WantedOverrides } from '../overrides/wanted-overrides';
import { CellFault, quoted } from './cell-fault';
import { fromCell } from './cell-text';
import { columnNamed, type Header } from './csv-table';
import { DateCells } from './date-cells';
import { NumberCells } from './number-cells';
import { isRoundedNumber, type NumericKeys } from './numeric-keys';
import { OtherColumns } from './other-columns';

export type CsvOptions = Partial<
  Pick<ImportQuery, 'dateOrder' | 'decimal' | 'timeZone' | 'encoding' | 'ignoreUnknownColumns'>
>;

const NO_VALUE = /^(?:-|–|—|n\/?a|null|none|\\N)$/i;
const TOTAL = /^(?:grand |sub-?)?(?:total|sum)s?:?$/i;
const NEVER = /^never$/i;
const MAX_KEY_CELL_LENGTH = pastedKeySchema.maxLength!;

/** Turns the cells of a row into an override. */
export class RowReader {
  readonly numbers: NumberCells;
  readonly dates: DateCells;
  private readonly others: OtherColumns;
  private readonly periods = new Map<string, string>();

  constructor(
    private readonly header: Header,
    private readonly wanted: WantedOverrides,
    options: CsvOptions,
    private readonly isEncodingAssumed: boolean,
    private readonly numericKeys?: NumericKeys,
  ) {
    this.numbers = new NumberCells(options.decimal, header.delimiter);
    this.dates = new DateCells(options);
    this.others = new OtherColumns(header, wanted, options.ignoreUnknownColumns ?? false);
  }

  /** Returns false for a row that was put off, to be read again once the whole file has been seen. */
  read(cells: string[], line: number, ifAmbiguous: 'put off' | 'refuse'): boolean {
    const { columns } = this.header;
    const override: Partial<Record<OverrideColumn, unknown>> = {
      key: undefined,
      match: undefined,
      capacity: undefined,
      refill: undefined,
      per: undefined,
      plan: undefined,
      expiresAt: undefined,
      note: undefined,
    };
    const faults: [string, CellFault][] = [];
    let setsSomething = false;
    for (const [index, cell] of cells.entries()) {
      if (cell === '') continue;
      const column = columns[index];
      const value = column ? this.valueOf(column, cell) : this.others.check(cell, index, line);
      if (value === undefined) continue;
      if (value instanceof CellFault) faults.push([column ?? 'row', value]);
      if (column) override[column] = value;
      setsSomething ||= column !== 'key' && column !== 'note';
    }
    if (override.key === undefined) faults.push(['key', new CellFault('is empty')]);
    else if (!setsSomething && override.note === undefined)
      faults.push(['row', new CellFault('has a key, but no limit and no plan')]);
    else if (override.match === undefined && TOTAL.test(override.key as string)) {
      faults.push([
        'row',
        new CellFault('looks like a row of totals. Delete it, or if it is a key, give it a match'),
      ]);
    }

    if (faults.length === 0) {
      override.match ??= 'exact';
      const fields = setsSomething ? override : { ...override, noteOnly: true };
      const added = this.wanted.add(fields as Override, line);
      if (added) this.warnOfSuspectKey(override.key as string, line);
      return true;
    }
    const isRepeatedHeader = cells.every((cell, index) => columnNamed(cell) === columns[index]);
    if (isRepeatedHeader) return true;
    if (ifAmbiguous === 'put off' && faults.some(([, fault]) => fault.isAmbiguous)) return false;
    for (const [field, { message }] of faults) this.wanted.refuse(line, { field, message });
    return true;
  }

  private valueOf(column: OverrideColumn, cell: string): unknown {
    if (column === 'key') return this.keyOf(cell);
    if (column === 'note') {
      const note = fromCell(cell);
      return note.length > MAX_NOTE_LENGTH
        ? new CellFault(`must be at most ${MAX_NOTE_LENGTH} characters`)
        : note;
    }
    if (column === 'plan' && planOf(this.wanted.policy, cell)) return cell;
    const text = cell.trim();
    if (column === 'plan') return this.planLike(text);
    if (text === '' || NO_VALUE.test(text)) return undefined;
    if (column === 'match') {
      const match = (['exact', 'prefix'] as const).find((known) => known === text.toLowerCase());
      return match ?? new CellFault(`${quoted(text)} is neither "exact" nor "prefix"`);
    }
    if (column === 'per') return this.periodOf(text);
    if (column === 'expiresAt') return NEVER.test(text) ? undefined : this.dates.read(text);
    return this.numbers.read(text);
  }

  private keyOf(cell: string): string | CellFault {
    const key = fromCell(cell);
    if (key.length > MAX_KEY_CELL_LENGTH)
      return new CellFault(`must be at most ${MAX_KEY_CELL_LENGTH} characters`);
    if (this.isEncodingAssumed && /\P{ASCII}/u.test(key)) {
      return new CellFault(
        'is not UTF-8, and a key is never guessed. Save the file as "CSV UTF-8", or set encoding, such as "windows-1252"',
      );
    }
    return key;
  }

  /** A key is taken as it is written, but these two are more often accidents than keys. */
  private warnOfSuspectKey(key: string, line: number): void {
    this.numericKeys?.note(key, line);
    if (key !== key.trim())
      this.wanted.warn(line, {
        field: 'key',
        message: 'starts or ends with a space, which is part of the key',
      });
    if (isRoundedNumber(key)) {
      this.wanted.warn(line, {
        field: 'key',
        message:
          'looks like a long number that a spreadsheet has rounded. Format the column as text',
      });
    }
  }

  /** An unknown plan is passed on, to be refused with the list of those that there are. */
  private planLike(text: string): string | undefined {
    const alike = Object.keys(this.wanted.policy.plans).filter(
      (plan) => plan.toLowerCase() === text.toLowerCase(),
    );
    if (alike.length === 1) return alike[0];
    return alike.length === 0 && (text === '' || NO_VALUE.test(text)) ? undefined : text;
  }

  private periodOf(text: string): string | CellFault {
    const known = this.periods.get(text);
    if (known) return known;
    const clock = /^(\d+):([0-5]\d):([0-5]\d)$/.exec(text)?.slice(1);
    const spelled = clock
      ? `${clock.reduce((total, part) => total * 60 + Number(part), 0)}s`
      : text.replace(/^(?=[a-z])/i, '1 ');
    const period = durationSchema.safeParse(spelled);
    if (!period.success) return new CellFault(`${quoted(text)} ${period.error.issues[0]!.message}`);
    this.periods.set(text, period.data);
    return period.data;
  }
}
