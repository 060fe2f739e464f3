// The table `customers`, as the checkpoint reads and writes it.
import type { CustomerChange } from '@spillway/contracts';
import { BATCH_LENGTH, fromStoredText, toStoredText, type Sql } from '../../platform';
import type { ChangeHeader } from './change-log.store';
import { CustomerTree } from './customer-tree';
import { decodePart, keyOf } from './logged-change';

interface CustomerRow {
  id: string;
  name: string | null;
  plan: string | null;
  billing_anchor: Date | null;
  note: string | null;
  version: number;
  updated_at: Date;
}

const textOf = (stored: string | null): string | undefined =>
  stored === null ? undefined : fromStoredText(stored);

/** `sql` must be a transaction, for the cursor. */
export async function loadCustomers(sql: Sql): Promise<CustomerTree> {
  await sql.query(
    `DECLARE stored NO SCROLL CURSOR FOR
     SELECT id, name, plan, billing_anchor, note, version::float8, updated_at FROM customers`,
  );
  const customers = new CustomerTree();
  const timesByVersion = new Map<number, string>();
  for (;;) {
    const rows = await sql.query<CustomerRow>(`FETCH ${BATCH_LENGTH} FROM stored`);
    if (rows.length === 0) return customers;
    for (const { version, ...row } of rows) {
      if (!timesByVersion.has(version)) timesByVersion.set(version, row.updated_at.toISOString());
      const customer = {
        id: fromStoredText(row.id),
        name: textOf(row.name),
        plan: row.plan ?? undefined,
        billingAnchor: row.billing_anchor?.toISOString(),
        note: textOf(row.note),
      };
      customers.set(customer, { version, updatedAt: timesByVersion.get(version)! });
    }
  }
}

export async function writeCustomers(
  sql: Sql,
  part: string,
  { version, at }: ChangeHeader,
): Promise<void> {
  const changes = decodePart<CustomerChange>(part);
  const written = changes.flatMap(({ after }) => after ?? []);
  await sql.query(
    `WITH deleted AS (DELETE FROM customers WHERE id = ANY ($3::text[])),
     touched AS (
       UPDATE policies SET changed_version = $1, changed_at = $2 WHERE fields ->> 'perCustomer' = 'true')
     INSERT INTO customers (version, updated_at, id, name, note, plan, billing_anchor)
     SELECT $1, $2, * FROM unnest($4::text[], $5::text[], $6::text[], $7::text[], $8::timestamptz[])
     ON CONFLICT (id) DO UPDATE SET (version, updated_at, name, note, plan, billing_anchor) =
       ($1, $2, excluded.name, excluded.note, excluded.plan, excluded.billing_anchor)`,
    [
      version,
      at,
      changes.flatMap((change) => (change.after ? [] : toStoredText(keyOf(change)))),
      ...(['id', 'name', 'note'] as const).map((field) =>
        written.map((customer) => customer[field] && toStoredText(customer[field])),
      ),
      written.map(({ plan }) => plan),
      written.map(({ billingAnchor }) => billingAnchor),
    ],
  );
}
