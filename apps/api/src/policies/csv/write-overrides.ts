import { OVERRIDE_COLUMNS, type Override } from '@spillway/contracts';
import { stringify } from 'csv-stringify/sync';
import { layersOf } from '../catalog/override-stack';
import { toCell } from './cell-text';

/** Quotes keep a cell's edge spaces, and keep it whole in a spreadsheet that also splits on these. */
const FORMAT = { record_delimiter: 'windows', quoted_match: /[;\t\r\n]|^\s|\s$/ } as const;

/** Without the byte-order mark, Excel would read the file in a legacy encoding. */
export async function* writeOverrides(
  batches: AsyncIterable<Override[]> | Iterable<Override[]>,
): AsyncGenerator<string> {
  yield stringify([OVERRIDE_COLUMNS], { ...FORMAT, bom: true });
  for await (const batch of batches) {
    const rows = batch.flatMap(layersOf).map((override) =>
      OVERRIDE_COLUMNS.map((column) => {
        // With a match and no limit, a row gives its key the policy's own limit.
        if (column === 'match' && override.noteOnly) return undefined;
        const value = override[column];
        return typeof value === 'string' ? toCell(value) : value;
      }),
    );
    yield stringify(rows, FORMAT);
  }
}
