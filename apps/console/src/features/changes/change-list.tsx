import type { AuditEntry, CustomerChange, OverrideChange } from '@spillway/contracts';
import { ChevronRight, History } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import type { Params } from '../../data/api';
import { useApiPages } from '../../data/queries';
import { customerHref, keyHref, policyHref } from '../../data/routes';
import { ShowMore } from '../../ui/data-table';
import { Diff } from '../../ui/diff';
import { formatTime } from '../../ui/format';
import { KeyText } from '../../ui/key-text';
import { Link } from '../../ui/link';
import { EmptyState, Loaded } from '../../ui/states';
import { useSteadyRows } from '../../ui/steady-rows';
import { Ago } from '../../ui/time';
import { actionInWords, changeInBrief, subjectOf } from './change-wording';
import type { ChangeSource } from './key-history';
import { OverrideChanges } from './override-changes';
import { RollbackButton } from './rollback';

interface ChangeListProps extends ChangeSource {
  /** What to do next, when there is nothing. */
  emptyHint: string;
  /** Shows one page, with no button for more. */
  latestOnly?: boolean;
}

/** History, newest first. Each entry unfolds to its diff, and can be rolled back from there. */
export function ChangeList({
  path = '/audit',
  filter,
  emptyHint,
  latestOnly,
  ...props
}: ChangeListProps): ReactNode {
  const query = useApiPages<AuditEntry>(path, filter, { topics: ['audit'] });
  const entries = (query.data?.items ?? []).filter((entry) => props.keep?.(entry) ?? true);
  const { rows, whileHovered } = useSteadyRows(entries, ({ id }) => String(id));
  return (
    <Loaded query={query}>
      {() =>
        rows.length === 0 && !query.hasNextPage ? (
          <EmptyState icon={History} title="No changes">
            {emptyHint}
          </EmptyState>
        ) : (
          <>
            <ul className="divide-y" {...whileHovered}>
              {rows.map((entry) => (
                <Entry key={entry.id} entry={entry} aboutKey={props.aboutKey ?? filter?.key} />
              ))}
            </ul>
            {!latestOnly && <ShowMore query={query} />}
          </>
        )
      }
    </Loaded>
  );
}

interface EntryProps {
  entry: AuditEntry;
  /** Of a change to many keys, only this one's part is shown. */
  aboutKey: Params[string];
}

function Entry({ entry, aboutKey }: EntryProps): ReactNode {
  const [unfolded, setUnfolded] = useState(false);
  const note = [changeInBrief(entry), entry.reason && `“${entry.reason}”`].filter(Boolean);
  return (
    <li className="@container">
      <button
        type="button"
        aria-expanded={unfolded}
        className="group flex w-full items-start gap-2 py-2 pr-4 pl-3 text-left -outline-offset-2 hover:bg-canvas"
        onClick={() => setUnfolded(!unfolded)}
      >
        <ChevronRight
          aria-hidden
          className="mt-0.75 size-3.5 shrink-0 text-muted group-aria-expanded:rotate-90"
        />
        <span className="min-w-0 flex-1 text-muted">
          <span className="line-clamp-2 wrap-anywhere">
            <span className="text-ink">{entry.actor.name}</span> {actionInWords(entry)}{' '}
            <span className="font-medium text-ink">
              <KeyText value={entry.customerName ?? subjectOf(entry)} />
            </span>
            {entry.customerName && (
              <>
                {' '}
                <KeyText value={subjectOf(entry)} />
              </>
            )}
          </span>
          <span className="block truncate text-xs">{note.join(' · ')}</span>
        </span>
        <span className="flex flex-col items-end gap-x-3 text-xs/5 text-muted @xl:flex-row @xl:items-baseline">
          <Ago time={entry.at} />
          <span className="text-right text-xs tabular-nums @xl:min-w-10">#{entry.id}</span>
        </span>
      </button>
      {unfolded && <EntryDetails entry={entry} aboutKey={aboutKey} />}
    </li>
  );
}

function EntryDetails({ entry, aboutKey }: EntryProps): ReactNode {
  const { policy, key, before, after, overrides, reason } = entry;
  return (
    <div className="flex flex-col gap-2 pr-4 pb-3 pl-8.5">
      {reason && <p className="wrap-anywhere">“{reason}”</p>}
      {Boolean(before ?? after) && <Diff before={before} after={after} />}
      {overrides && !(key !== null && (before ?? after)) && (
        <ChangedOverrides entry={entry} aboutKey={aboutKey} />
      )}
      <div className="flex flex-wrap items-center gap-x-3 gap-y-1 text-xs text-muted">
        <span>{formatTime(entry.at, 'full')}</span>
        {policy && (
          <Link className="link truncate" href={policyHref(policy)}>
            Open {policy}
          </Link>
        )}
        {policy && key !== null && (
          <Link className="link" href={keyHref(policy, key)}>
            Open the key
          </Link>
        )}
        {entry.subjectType === 'customer' && key !== null && Boolean(after) && (
          <Link className="link" href={customerHref(key)}>
            Open the customer
          </Link>
        )}
        <span className="ml-auto text-ink">
          <RollbackButton entry={entry} />
        </span>
      </div>
    </div>
  );
}

function ChangedOverrides({ entry, aboutKey }: EntryProps): ReactNode {
  const rows = entry.subjectType === 'customer' ? 'customers' : 'overrides';
  const query = useApiPages<OverrideChange | CustomerChange>(`/audit/${entry.id}/${rows}`, {
    key: aboutKey,
  });
  return (
    <Loaded query={query}>
      {({ items }) => <OverrideChanges changes={items} counts={entry.overrides!} more={query} />}
    </Loaded>
  );
}
