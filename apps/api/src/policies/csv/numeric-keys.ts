import {
  MAX_ERRORS_LISTED,
  type CustomerChange,
  type FieldError,
  type OverrideChange,
} from '@spillway/contracts';
import { Problem, visitAll } from '../../platform';
import { keyOf } from '../catalog/logged-change';

const DIGITS = /^\d+$/;
const SIGNIFICANT_DIGITS = 15;
const ADVICE = 'Open the file with that column as text';

export const isRoundedNumber = (key: string): boolean => /^\d(?:[.,]\d+)?E\+\d\d+$/i.test(key);

/** What a spreadsheet makes of digits: it drops the zeros in front, and keeps only the first 15. */
function asSpreadsheetSaves(digits: string): string {
  const number = digits.replace(/^0+(?=.)/, '');
  return number.slice(0, SIGNIFICANT_DIGITS).padEnd(number.length, '0');
}

/** Keeps a file whose keys a spreadsheet took for numbers from pruning the real ones. */
export class NumericKeys {
  private readonly rounded: FieldError[] = [];
  private readonly linesOfNew = new Map<string, number>();

  constructor(
    private readonly column: string,
    private readonly exists: (key: string) => boolean,
  ) {}

  note(key: string, line: number): void {
    if (DIGITS.test(key)) {
      if (!this.exists(key)) this.linesOfNew.set(key, line);
    } else if (this.rounded.length < MAX_ERRORS_LISTED && isRoundedNumber(key)) {
      const message = `looks like a long number that a spreadsheet has rounded, so pruning could delete the real one. ${ADVICE}`;
      this.rounded.push({ line, field: this.column, message });
    }
  }

  async assertPrunesNoRealKey(
    changes: (OverrideChange | CustomerChange)[],
    deleted: number,
  ): Promise<void> {
    if (deleted === 0) return;
    const errors = [...this.rounded];
    await visitAll(this.linesOfNew.size > 0 ? changes : [], (change) => {
      const key = keyOf(change);
      if (change.after || !DIGITS.test(key) || errors.length >= MAX_ERRORS_LISTED) return;
      const line = this.linesOfNew.get(asSpreadsheetSaves(key));
      const message = `looks like what a spreadsheet makes of "${key}", which pruning would delete. ${ADVICE}, or remove that one first`;
      if (line !== undefined) errors.push({ line, field: this.column, message });
    });
    if (errors.length > 0) throw Problem.invalid(errors);
  }
}
