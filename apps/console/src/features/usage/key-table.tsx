import { limitInBrief, type KeyPage, type KeyRow, type KeySort } from '@spillway/contracts';
import type { ReactNode } from 'react';
import type { PagedQuery } from '../../data/queries';
import { Badge } from '../../ui/badge';
import { Sparkline } from '../../ui/charts/sparkline';
import { DataTable } from '../../ui/data-table';
import { formatShare } from '../../ui/format';
import { Loaded } from '../../ui/states';
import { hasLimitChanged, Refuser } from '../keys/cause-words';
import { ChangeLimitButton, KeyLink, PolicyLink } from '../keys/key-links';
import { Count } from './count';
import { FoldedNote } from './folded-note';
import { unlessUncounted } from './traffic-panel';

interface KeyTableProps {
  label: string;
  query: PagedQuery<KeyRow, KeyPage>;
  /** Among several policies' keys, the policy is shown. */
  acrossPolicies?: boolean;
  /** The columns that this order goes by stay in view at any width. */
  order?: KeySort;
  empty: ReactNode;
}

export function KeyTable({
  label,
  query,
  acrossPolicies = false,
  order = 'exhausted',
  empty,
}: KeyTableProps): ReactNode {
  const isOrderedBy = (...orders: KeySort[]): boolean => orders.includes(order);
  return (
    <Loaded query={query}>
      {({ items, folded }) => (
        <>
          <DataTable
            label={label}
            rows={items}
            rowId={({ policy, key }) => `${policy}/${key}`}
            more={query}
            empty={unlessUncounted(query.data, empty)}
            columns={[
              {
                header: 'Key',
                grow: true,
                cell: ({ policy, key }) => <KeyLink policy={policy} keyName={key} />,
              },
              acrossPolicies && {
                header: 'Policy',
                clip: true,
                hideBelow: 'sm',
                cell: ({ policy }) => <PolicyLink name={policy} muted />,
              },
              { header: 'Limit', hideBelow: 'md', cell: (row) => <KeyLimit row={row} /> },
              {
                header: 'Exhausted',
                // It makes way for a column that would otherwise be left out.
                hideBelow: isOrderedBy('calls', 'peakUsed') ? 'sm' : undefined,
                cell: (row) => <Exhaustion row={row} />,
              },
              {
                header: 'Rejected',
                numeric: true,
                cell: ({ rejected }) => <Count of={rejected} loud />,
              },
              (order === 'waited' || items.some(({ waited }) => waited > 0)) && {
                header: 'Delayed',
                numeric: true,
                hideBelow: isOrderedBy('waited', 'limited') ? undefined : 'sm',
                cell: ({ waited }) => <Count of={waited} />,
              },
              items.some(({ shadowRejected }) => shadowRejected > 0) && {
                header: 'Shadow',
                numeric: true,
                hideBelow: isOrderedBy('limited') ? undefined : 'sm',
                cell: ({ shadowRejected }) => <Count of={shadowRejected} />,
              },
              {
                header: 'Admitted',
                numeric: true,
                hideBelow: isOrderedBy('calls') ? undefined : acrossPolicies ? 'lg' : 'md',
                cell: ({ admitted }) => <Count of={admitted} />,
              },
              !acrossPolicies && {
                header: 'Peak use',
                numeric: true,
                hideBelow: isOrderedBy('peakUsed') ? undefined : 'lg',
                cell: ({ peakUsed }) => formatShare(peakUsed),
              },
              {
                header: 'Actions',
                hideHeader: true,
                cell: ({ policy, key }) => <ChangeLimitButton policy={policy} keyName={key} />,
              },
            ]}
          />
          <FoldedNote folded={folded} />
        </>
      )}
    </Loaded>
  );
}

function strokeOf({
  rejected,
  waited,
  shadowRejected,
}: KeyRow): 'stroke-waited' | 'stroke-shadowed' | undefined {
  if (rejected > 0) return undefined;
  return waited >= shadowRejected ? 'stroke-waited' : 'stroke-shadowed';
}

/** A key that was never exhausted itself may still have been rejected, by another limit. */
function Exhaustion({ row }: { row: KeyRow }): ReactNode {
  const refusedBy = row.cause?.refusedBy;
  if (!refusedBy) return <Sparkline rejected={row.sparkline} stroke={strokeOf(row)} />;
  return (
    <span className="flex max-w-40 gap-1 text-xs text-muted">
      by {/* A long key must start its line, or the ellipsis takes all of it. */}
      <span className="truncate">
        <Refuser policy={refusedBy.policy} keyName={refusedBy.key} />
      </span>
    </span>
  );
}

/** Beside figures of the past, the limit that caused them. */
function KeyLimit({ row: { limit: now, cause } }: { row: KeyRow }): ReactNode {
  const then = cause && hasLimitChanged(cause, now) ? cause.limit : undefined;
  const limit = then ?? now;
  return (
    <span className="block text-muted">
      <span className="flex items-center gap-1.5">
        {then && 'Was '}
        {limitInBrief(limit)}
        {limit.source === 'override' && limit.capacity > 0 && <Badge tone="accent">override</Badge>}
        {limit.source === 'plan' && <Badge>{limit.plan}</Badge>}
      </span>
      {then && <span className="block text-xs">Now {limitInBrief(now)}</span>}
    </span>
  );
}
