import { onTestFinished } from 'vitest';
import { TUNING } from '../tuning';

/** Changes some of a table's constants until the test ends. */
export function alter<Table extends object>(
  table: Table,
  values: { [Name in keyof Table]?: number },
) {
  const before = { ...table };
  Object.assign(table, values);
  onTestFinished(() => void Object.assign(table, before));
}

export const tune = (values: Parameters<typeof alter<typeof TUNING>>[1]) => alter(TUNING, values);
