import { customerPath, type AuditEntry, type Customer, type Policy } from '@spillway/contracts';
import type { Params } from '../../data/api';

const PAGE_SIZE = 10;

/** Where a list of changes comes from. */
export interface ChangeSource {
  /** Unset: `/audit`. */
  path?: string;
  filter?: Params;
  /** Unset: the filter's. */
  aboutKey?: string;
  /** For what the server cannot filter by. */
  keep?: (entry: AuditEntry) => boolean;
}

/** Whether a customer's plan or anchor changed. An entry about many does not say, so it may have. */
export function changesCustomersLimits({ subjectType, key, ...entry }: AuditEntry): boolean {
  if (subjectType !== 'customer') return false;
  const [before, after] = [entry.before, entry.after] as (Customer | null)[];
  return (
    key === null || before?.plan !== after?.plan || before?.billingAnchor !== after?.billingAnchor
  );
}

/** The changes to a key. Where it is a customer's id, those to the customer's plan are among them. */
export function keyHistoryOf(
  { name, perCustomer }: Pick<Policy, 'name' | 'perCustomer'>,
  key: string,
): ChangeSource {
  if (!perCustomer) return { filter: { policy: name, key, limit: PAGE_SIZE } };
  return {
    path: customerPath(key, '/history'),
    filter: { limit: 2 * PAGE_SIZE },
    aboutKey: key,
    keep: (entry) => entry.policy === name || changesCustomersLimits(entry),
  };
}
