import {
  CUSTOMER_COLUMNS,
  MAX_CUSTOMER_NAME_LENGTH,
  MAX_KEY_LENGTH,
  MAX_NOTE_LENGTH,
  type Customer,
  type CustomerColumn,
  type ImportQuery,
} from '@spillway/contracts';
import { visitAll } from '../../platform';
import type { CustomerTree } from '../catalog/customer-tree';
import { CustomerDraft, sameCustomer } from '../changes/customer-draft';
import { InputProblems } from '../changes/input-problems';
import { customerFault, storedCustomer } from '../customers/stored-customer';
import type { CsvTable } from './csv-table';
import { looksLikeDate } from './date-cells';
import { NumericKeys } from './numeric-keys';
import { readTable } from './read-table';
import { NO_VALUE, RowReader, TOTAL, type FileFacts, type CsvRow } from './row-reader';

const CUSTOMER_TABLE: CsvTable<CustomerColumn> = {
  noun: 'a customer',
  columns: CUSTOMER_COLUMNS,
  aliases: new Map([
    ['customerid', 'id'],
    ['customername', 'name'],
    ['anchor', 'billingAnchor'],
    ['billingcycleanchor', 'billingAnchor'],
    ['notes', 'note'],
  ]),
  dateColumn: 'billingAnchor',
};

/** "Total"; or alone in its row, words such as "Exported on 3 May" or a line of dashes. */
export function looksLikeFooter({
  id,
  name,
  plan,
  billingAnchor,
  note,
}: CsvRow<CustomerColumn>): boolean {
  if (typeof id !== 'string' || (plan ?? billingAnchor) !== undefined) return false;
  return TOTAL.test(id) || ((name ?? note) === undefined && /\S \S|^[^\p{L}\p{N}]+$/u.test(id));
}

/** The customers of a file. A column that it lacks stays as it is in each. */
export class WantedCustomers extends InputProblems {
  readonly byId = new Map<string, { customer: Customer; line: number }>();
  absentColumns: CustomerColumn[] = [];
  numericKeys: NumericKeys | undefined;

  async toDraft(current: CustomerTree, prune: boolean): Promise<CustomerDraft> {
    const draft = new CustomerDraft(current);
    await visitAll(prune ? current.inOrder() : [], (existing) => {
      if (!this.byId.has(existing.id)) draft.remove(existing);
    });
    await visitAll(this.byId.values(), ({ customer }) => {
      const existing = current.get(customer.id);
      const kept = existing
        ? this.absentColumns.map((column) => [column, existing[column]] as const)
        : [];
      draft.set(
        kept.length > 0 ? { ...customer, ...Object.fromEntries(kept) } : customer,
        existing,
      );
    });
    await this.numericKeys?.assertPrunesNoRealKey(draft.all, draft.counts.deleted);
    return draft;
  }
}

/** Reads a file of customers, or throws the Problem that lists its bad rows. */
export async function readCustomers(
  bytes: Buffer,
  current: CustomerTree,
  plans: Set<string>,
  options: ImportQuery,
): Promise<WantedCustomers> {
  const wanted = new WantedCustomers();
  if (options.prune)
    wanted.numericKeys = new NumericKeys('id', (id) => current.get(id) !== undefined);
  await readTable(bytes, CUSTOMER_TABLE, options, wanted, (file) => {
    wanted.absentColumns = CUSTOMER_COLUMNS.filter(
      (column) => !file.header.columns.includes(column),
    );
    return new CustomerRows({ ...file, numericKeys: wanted.numericKeys }, wanted, plans);
  });
  return wanted;
}

class CustomerRows extends RowReader<CustomerColumn> {
  private readonly hasOnlyIds: boolean;

  constructor(
    file: FileFacts<CustomerColumn>,
    private readonly wanted: WantedCustomers,
    private readonly knownPlans: Set<string>,
  ) {
    super(file, wanted, knownPlans, [['billingAnchor', looksLikeDate]]);
    this.hasOnlyIds = file.header.columns.filter(Boolean).length === 1;
  }

  protected cellOf(column: CustomerColumn, cell: string): unknown {
    if (column === 'note') return this.textOf(cell, MAX_NOTE_LENGTH);
    if (column === 'name') return this.textOf(cell, MAX_CUSTOMER_NAME_LENGTH);
    if (column === 'plan') return this.planOf(cell);
    const text = cell.trim();
    return text === '' || NO_VALUE.test(text) ? undefined : this.dates.read(text);
  }

  protected faultOf(row: CsvRow<CustomerColumn>, cells: string[]): string | undefined {
    const isFooter = this.hasOnlyIds ? TOTAL.test(row.id as string) : looksLikeFooter(row);
    if (!isFooter || !cells.includes(row.id as string)) return undefined;
    return `looks like a footer. Delete it, or if it is a customer, write its id as json:${JSON.stringify(row.id)}`;
  }

  protected accept(row: CsvRow<CustomerColumn>, line: number): boolean {
    const customer = storedCustomer(row as Customer);
    const twin = this.wanted.byId.get(customer.id);
    const fault =
      customer.id.length > MAX_KEY_LENGTH
        ? { field: 'id', message: `must be at most ${MAX_KEY_LENGTH} characters` }
        : twin && !sameCustomer(twin.customer, customer)
          ? { field: 'id', message: `is also on line ${twin.line}, with other values` }
          : customerFault(customer, this.knownPlans);
    if (fault) this.wanted.refuse(line, fault);
    else if (!twin) this.wanted.byId.set(customer.id, { customer, line });
    return !fault;
  }
}
