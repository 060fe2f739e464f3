import type { InputProblems } from '../changes/input-problems';
import { CellFault, quoted } from './cell-fault';
import type { CsvHeader } from './csv-table';

/** A column, and whether a cell could be one of its own. */
export type SimilarColumn = [column: string, couldHold: (text: string) => boolean];

/**
 * Columns that are no field of the table. One of addresses does no harm and is left out.
 * One whose cells could be those of a missing field may be that field, misspelt, and is refused.
 */
export class OtherColumns {
  private readonly missing: SimilarColumn[];
  private readonly refused = new Set<number>();

  constructor(
    private readonly header: CsvHeader,
    private readonly problems: InputProblems,
    lookalikes: SimilarColumn[],
    private readonly ignoreAll: boolean,
  ) {
    this.missing = lookalikes.filter(([column]) => !header.columns.includes(column));

    const { names, columns, line } = header;
    for (const [index, column] of columns.entries()) {
      const field = names[index]!.trim();
      if (column && columns.indexOf(column) < index)
        problems.refuse(line, { field, message: 'is in the header twice' });
      if (!column && field && !ignoreAll)
        problems.warn(line, {
          field,
          message: `is no field of ${header.table.noun}, and was left out`,
        });
    }
  }

  /** Returns a fault of the row. A fault of the whole column is reported here, once. */
  check(cell: string, index: number, line: number): CellFault | undefined {
    const { names, delimiter } = this.header;
    const text = cell.trim();
    if (text === '' || (index < names.length && this.ignoreAll) || this.refused.has(index))
      return undefined;
    const field = names[index]?.trim();
    if (!field) {
      return new CellFault(
        `has a cell under no heading, in column ${index + 1}. Put a cell that holds ${quoted(delimiter)} in quotes`,
      );
    }
    const [column] = this.missing.find(([, couldHold]) => couldHold(text)) ?? [];
    if (!column) return undefined;
    this.refused.add(index);
    const fix = `Name it one of ${this.header.table.columns.join(', ')}, or set ignoreUnknownColumns`;
    this.problems.refuse(this.header.line, {
      field,
      message: `is not a column, but ${quoted(text)} on line ${line} could be meant as ${column}. ${fix}`,
    });
    return undefined;
  }
}
