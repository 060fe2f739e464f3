import type {
  Customer,
  CustomerChange,
  Override,
  OverrideChange,
  OverrideCounts,
} from '@spillway/contracts';
import type { ReactNode } from 'react';
import { Badge } from '../../ui/badge';
import { ShowMore, type MorePages } from '../../ui/data-table';
import { summariseChanges } from '../../ui/diff';
import { formatCount } from '../../ui/format';
import { KeyText } from '../../ui/key-text';
import { useShown } from './use-shown';

/** Without the overrides that it covers, which a change to it leaves alone. */
export const ownFields = ({ covers, noteOnly, ...fields }: Override): Override => fields;

export function describeCounts({ created, updated, deleted }: OverrideCounts): string {
  const parts = Object.entries({ added: created, changed: updated, removed: deleted })
    .filter(([, count]) => count > 0)
    .map(([verb, count]) => `${formatCount(count)} ${verb}`);
  return parts.join(', ') || 'none changed';
}

interface OverrideChangesProps {
  changes: (OverrideChange | CustomerChange)[];
  /** Of all the changes, of which `changes` may be the first. */
  counts: OverrideCounts;
  /** Where the rest can be read, page by page. */
  more?: MorePages;
}

const identityOf = (row: Override | Customer): Partial<Override & Customer> =>
  'id' in row ? { id: row.id } : { key: row.key, match: row.match };

const fieldsOf = (row: Override | Customer): object => ('id' in row ? row : ownFields(row));

/** Of overrides, or of customers. */
export function OverrideChanges({ changes, counts, more }: OverrideChangesProps): ReactNode {
  const inMemory = useShown(changes);
  const shown = more ? changes : inMemory.shown;
  const pages = more ?? inMemory.more;
  const unshown = counts.created + counts.updated + counts.deleted - shown.length;
  if (shown.length === 0) return null;
  return (
    <ul
      aria-label={
        'id' in (shown[0]!.after ?? shown[0]!.before)! ? 'Changed customers' : 'Changed overrides'
      }
      tabIndex={0}
      className="max-h-72 shrink-0 divide-y overflow-y-auto rounded-md border bg-surface"
    >
      {shown.map(({ before, after }, index) => {
        const identity = identityOf((after ?? before)!);
        return (
          <li key={index} className="flex flex-wrap gap-x-2.5 px-3 py-1.5 wrap-anywhere">
            <Badge tone={!after ? 'danger' : before ? 'neutral' : 'good'}>
              {!after ? 'Removed' : before ? 'Changed' : 'Added'}
            </Badge>
            <span className="font-medium">
              <KeyText value={(identity.id ?? identity.key)!} />
              {identity.match === 'prefix' && '…'}
            </span>
            <span className="text-muted">
              {summariseChanges(
                after && before ? fieldsOf(before) : identity,
                fieldsOf(after ?? before!),
                6,
              )}
            </span>
          </li>
        );
      })}
      {pages.hasNextPage ? (
        <li className="*:border-0">
          <ShowMore query={pages} />
        </li>
      ) : (
        !more &&
        unshown > 0 && <li className="px-3 py-1.5 text-muted">and {formatCount(unshown)} more</li>
      )}
    </ul>
  );
}
