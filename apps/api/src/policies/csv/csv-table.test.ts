import { Parser } from 'csv-parse';
import { expect, it, vi } from 'vitest';
import { findHeader, readRows } from './csv-table';
import { OVERRIDE_TABLE } from './read-overrides';

// An error for each of two million blank lines took minutes.
it('lets the parser build no error for a row that is blank, short or long', async () => {
  const writes = vi.spyOn(Parser.prototype, 'write');
  const bytes = Buffer.from(`key,capacity,note\n${'\n \na,1\na,1,,,\n'.repeat(5000)}`);
  let lastLine = 0;
  await readRows(
    bytes,
    'utf-8',
    findHeader(bytes, 'utf-8', OVERRIDE_TABLE),
    (_, line) => (lastLine = line) > 0,
  );
  expect(lastLine).toBe(20_001);
  expect((writes.mock.contexts[0] as Parser).info.invalid_field_length).toBe(0);
});
