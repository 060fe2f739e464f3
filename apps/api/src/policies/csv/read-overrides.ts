import {
  durationSchema,
  MAX_NOTE_LENGTH,
  OVERRIDE_COLUMNS,
  type Override,
  type OverrideColumn,
  type Policy,
} from '@spillway/contracts';
import { WantedOverrides } from '../overrides/wanted-overrides';
import { CellFault, quoted } from './cell-fault';
import type { CsvTable } from './csv-table';
import { looksLikeDate } from './date-cells';
import type { NumericKeys } from './numeric-keys';
import type { SimilarColumn } from './other-columns';
import { readTable } from './read-table';
import {
  NO_VALUE,
  RowReader,
  TOTAL,
  type CsvOptions,
  type FileFacts,
  type CsvRow,
} from './row-reader';

export const OVERRIDE_TABLE: CsvTable<OverrideColumn> = {
  noun: 'an override',
  columns: OVERRIDE_COLUMNS,
  aliases: new Map([
    ['expires', 'expiresAt'],
    ['expiry', 'expiresAt'],
    ['notes', 'note'],
  ]),
  dateColumn: 'expiresAt',
};

const NEVER = /^never$/i;
const NUMBER = /^\+?\d[\d\s.,'’_]*(?:e\+?\d+)?$/i;
const PERIOD = /^[\d.:\s]*(?:m?s|m|h|d|w|(?:sec|second|min|minute|hr|hour|day|week|month)s?)?$/i;
const LOOKALIKES: SimilarColumn[] = [
  ['match', (text) => text.toLowerCase() === 'prefix'],
  ['capacity', (text) => NUMBER.test(text)],
  ['refill', (text) => NUMBER.test(text)],
  ['per', (text) => PERIOD.test(text)],
  ['expiresAt', looksLikeDate],
];

/** Reads a file of overrides for one policy, or throws the Problem that lists its bad rows. */
export async function readOverrides(
  bytes: Buffer,
  policy: Policy,
  options: CsvOptions = {},
  numericKeys?: NumericKeys,
): Promise<WantedOverrides> {
  const wanted = new WantedOverrides(policy, 'skip');
  await readTable(bytes, OVERRIDE_TABLE, options, wanted, (file) => {
    wanted.keepsNotes = !file.header.columns.includes('note');
    return new OverrideRows({ ...file, numericKeys }, wanted);
  });
  return wanted;
}

const setsSomething = (row: CsvRow<OverrideColumn>): boolean =>
  (row.match ?? row.capacity ?? row.refill ?? row.per ?? row.plan ?? row.expiresAt) !== undefined;

class OverrideRows extends RowReader<OverrideColumn> {
  private readonly periods = new Map<string, string>();

  constructor(
    file: FileFacts<OverrideColumn>,
    private readonly wanted: WantedOverrides,
  ) {
    super(file, wanted, new Set(Object.keys(wanted.policy.plans)), LOOKALIKES);
  }

  protected cellOf(column: OverrideColumn, cell: string): unknown {
    if (column === 'note') return this.textOf(cell, MAX_NOTE_LENGTH);
    if (column === 'plan') return this.planOf(cell);
    const text = cell.trim();
    if (text === '' || NO_VALUE.test(text)) return undefined;
    if (column === 'match') {
      const match = (['exact', 'prefix'] as const).find((known) => known === text.toLowerCase());
      return match ?? new CellFault(`${quoted(text)} is neither "exact" nor "prefix"`);
    }
    if (column === 'per') return this.periodOf(text);
    if (column === 'expiresAt') return NEVER.test(text) ? undefined : this.dates.read(text);
    return this.numbers.read(text);
  }

  protected faultOf(row: CsvRow<OverrideColumn>): string | undefined {
    if (!setsSomething(row) && row.note === undefined) return 'has a key, but no limit and no plan';
    if (row.match === undefined && TOTAL.test(row.key as string))
      return 'looks like a row of totals. Delete it, or if it is a key, give it a match';
    return undefined;
  }

  protected accept(row: CsvRow<OverrideColumn>, line: number): boolean {
    const override = setsSomething(row) ? row : { ...row, noteOnly: true };
    override.match ??= 'exact';
    return this.wanted.add(override as Override, line) !== undefined;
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
