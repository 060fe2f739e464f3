import {
  CUSTOMER_COLUMNS,
  OVERRIDE_COLUMNS,
  type Customer,
  type Override,
} from '@spillway/contracts';
import { stringify } from 'csv-stringify/sync';
import { layersOf } from '../catalog/override-stack';
import { toCell, toJsonCell } from './cell-text';
import { looksLikeFooter } from './read-customers';

/** Quotes keep a cell's edge spaces, and keep it whole in a spreadsheet that also splits on these. */
const FORMAT = { record_delimiter: 'windows', quoted_match: /[;\t\r\n]|^\s|\s$/ } as const;

type Batches<Item> = AsyncIterable<Item[]> | Iterable<Item[]>;

/** Without the byte-order mark, Excel would read the file in a legacy encoding. */
async function* writeTable<Item>(
  columns: readonly string[],
  batches: Batches<Item>,
  rowsOf: (item: Item) => unknown[][],
): AsyncGenerator<string> {
  yield stringify([columns], { ...FORMAT, bom: true });
  for await (const batch of batches) yield stringify(batch.flatMap(rowsOf), FORMAT);
}

const cellOf = (value: unknown): unknown => (typeof value === 'string' ? toCell(value) : value);

/** Each item's fields of these names, as text that no spreadsheet runs. */
export function writeCsv<Item>(
  columns: readonly (keyof Item & string)[],
  batches: Batches<Item>,
): AsyncGenerator<string> {
  return writeTable(columns, batches, (item) => [columns.map((column) => cellOf(item[column]))]);
}

export function writeOverrides(batches: Batches<Override>): AsyncGenerator<string> {
  return writeTable(OVERRIDE_COLUMNS, batches, (stack) =>
    layersOf(stack).map((override) =>
      // With a match and no limit, a row gives its key the policy's own limit.
      OVERRIDE_COLUMNS.map((column) =>
        column === 'match' && override.noteOnly ? undefined : cellOf(override[column]),
      ),
    ),
  );
}

export function writeCustomers(batches: Batches<Customer>): AsyncGenerator<string> {
  return writeTable(CUSTOMER_COLUMNS, batches, (customer) => {
    const cells = CUSTOMER_COLUMNS.map((column) => cellOf(customer[column]));
    return [looksLikeFooter(customer) ? cells.with(0, toJsonCell(customer.id)) : cells];
  });
}
