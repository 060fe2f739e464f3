import { MAX_ERRORS_LISTED, type FieldError } from '@spillway/contracts';
import { Problem, visitAll } from '../../platform';
import type { PolicyState } from '../catalog/catalog-state';
import type { PolicyDraft } from '../changes/draft';

const DIGITS = /^\d+$/;
const SIGNIFICANT_DIGITS = 15;
const ADVICE = 'Open the file with the key column as text';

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

  constructor(private readonly current: PolicyState) {}

  note(key: string, line: number): void {
    if (DIGITS.test(key)) {
      if (this.current.overrides.size > 0 && this.current.overrides.ofKey(key).length === 0)
        this.linesOfNew.set(key, line);
    } else if (this.rounded.length < MAX_ERRORS_LISTED && isRoundedNumber(key)) {
      const message = `looks like a long number that a spreadsheet has rounded, so pruning could delete the real key's override. ${ADVICE}`;
      this.rounded.push({ line, field: 'key', message });
    }
  }

  async assertPrunesNoRealKey({ counts, overrides }: PolicyDraft): Promise<void> {
    if (counts.deleted === 0) return;
    const errors = [...this.rounded];
    await visitAll(this.linesOfNew.size > 0 ? overrides : [], ({ before, after }) => {
      if (after || !DIGITS.test(before!.key) || errors.length >= MAX_ERRORS_LISTED) return;
      const line = this.linesOfNew.get(asSpreadsheetSaves(before!.key));
      const message = `looks like what a spreadsheet makes of "${before!.key}", whose override pruning would delete. ${ADVICE}, or remove that override first`;
      if (line !== undefined) errors.push({ line, field: 'key', message });
    });
    if (errors.length > 0) throw Problem.invalid(errors);
  }
}
