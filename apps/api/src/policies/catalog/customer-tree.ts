import type { Customer, CustomerFilter, CustomerRule, CustomerView } from '@spillway/contracts';
import { BATCH_LENGTH } from '../../platform/batches';
import { nextSlice, sliceIsOver } from '../../platform/slices';
import { OverrideTree } from './override-tree';
import type { Stamp } from './stored-override';

const LOOKS_PER_CLOCK_READ = 256;

/** Stands at each end of an indexed name, so that a search can ask for its start, or the whole of it. */
const EDGE = '\u0002';

/** A customer in the shape that the tree orders, counts by plan and searches: its name is the `note`. */
interface Row {
  key: string;
  match: 'exact';
  plan: string | undefined;
  note: string | undefined;
  customer: CustomerView;
}

/** One shape keeps a million of them small and quick. */
export function fieldsOfCustomer({ id, name, plan, billingAnchor, note }: Customer): Customer {
  return { id, name, plan, billingAnchor, note };
}

/** What limiters are sent, if the customer bears on any limit. Names and notes stay on the server. */
export function ruleOfCustomer(customer: Customer | null): CustomerRule | undefined {
  if (!customer) return undefined;
  const { id, plan, billingAnchor } = customer;
  return (plan ?? billingAnchor) === undefined ? undefined : { id, plan, billingAnchor };
}

/** Every customer, by id. A copy costs the same at any size. */
export class CustomerTree {
  private readonly rows: OverrideTree<Row>;

  /** Empty, or a copy of `source`. */
  constructor(source?: CustomerTree) {
    this.rows = new OverrideTree(source?.rows);
  }

  get size(): number {
    return this.rows.size;
  }

  /** How many customers are on each plan. */
  get planUse(): ReadonlyMap<string, number> {
    return this.rows.planUse;
  }

  get(id: string): CustomerView | undefined {
    return this.rows.get({ key: id, match: 'exact', temporary: false })?.customer;
  }

  set({ id, name, plan, billingAnchor, note }: Customer, { version, updatedAt }: Stamp): void {
    const customer = { id, name, plan, billingAnchor, note, version, updatedAt };
    this.rows.set({ key: id, match: 'exact', plan, note: name && EDGE + name + EDGE, customer });
  }

  delete(id: string): void {
    this.rows.delete({ key: id, match: 'exact', temporary: false });
  }

  *inOrder(fromId?: string): Generator<CustomerView> {
    for (const { customer } of this.rows.inOrder({}, fromId)) yield customer;
  }

  /** The best matches first: the id, then the whole name, its start, and any part of either. */
  async closest(text: string, count: number): Promise<CustomerView[]> {
    const byId = this.get(text);
    const found = new Set(byId ? [byId] : []);
    for (const search of [EDGE + text + EDGE, EDGE + text, text]) {
      if (found.size >= count) break;
      const first = await this.search({ search }, { batchSize: count }).next();
      for (const customer of first.done ? [] : first.value) found.add(customer);
    }
    return [...found].slice(0, count);
  }

  /** Those that pass a filter, by id, a batch at a time. */
  async *search(
    { search = '', plan }: CustomerFilter,
    { afterId, batchSize = BATCH_LENGTH }: { afterId?: string; batchSize?: number } = {},
  ): AsyncGenerator<CustomerView[]> {
    const text = search.toLowerCase();
    const passes = ({ key, note, plan: own }: Row): boolean =>
      key !== afterId &&
      (plan === undefined || own === plan) &&
      (key.toLowerCase().includes(text) || (note?.toLowerCase().includes(text) ?? false));
    let batch: CustomerView[] = [];
    let looks = 0;
    for (const row of this.rows.candidates({ contains: search, plan }, afterId ?? '')) {
      if (passes(row) && batch.push(row.customer) === batchSize) {
        yield batch;
        batch = [];
        await nextSlice();
      } else if (++looks % LOOKS_PER_CLOCK_READ === 0 && sliceIsOver()) await nextSlice();
    }
    if (batch.length > 0) yield batch;
  }
}
