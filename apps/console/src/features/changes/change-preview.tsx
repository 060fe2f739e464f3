import {
  fieldChanges,
  formatCount,
  MAX_ERRORS_LISTED,
  type ChangeDiff,
  type ChangeReceipt,
  type ChangeReply,
  type FieldError,
} from '@spillway/contracts';
import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Diff } from '../../ui/diff';
import { withLabels } from '../../ui/field-names';
import { fieldErrorsOf } from '../../ui/form';
import { Notice } from '../../ui/notice';
import { Loading } from '../../ui/states';
import { groupFaults } from './fault-groups';
import { LimitEffects } from './limit-effects';
import { OverrideChanges, describeCounts } from './override-changes';

/** What a rollback or an applied file would do. */
export function ChangePreview({ diff }: { diff: ChangeDiff }): ReactNode {
  const { customers } = diff;
  const changesAny = diff.items.length > 0 || Boolean(customers?.changes.length);
  return (
    <>
      {!changesAny && <Notice>Nothing would change.</Notice>}
      {diff.items.map(({ section, name, before, after, overrides }) => (
        <div key={`${section}/${name}`} className="flex flex-col gap-2">
          <p className="text-muted wrap-anywhere">
            <span className="font-medium text-ink">{name}</span> in {section}
            {before && !after && <span className="text-danger"> will be deleted</span>}
            {!before && after && ' will be created'}
          </p>
          {fieldChanges(before, after).length > 0 && <Diff before={before} after={after} />}
          {overrides && overrides.changes.length > 0 && (
            <>
              <p className="text-muted">Overrides: {describeCounts(overrides)}</p>
              <OverrideChanges changes={overrides.changes} counts={overrides} />
            </>
          )}
        </div>
      ))}
      {customers && changesAny && (
        <>
          <p className="text-muted">Customers: {describeCounts(customers)}</p>
          <OverrideChanges changes={customers.changes} counts={customers} />
        </>
      )}
      {changesAny && <Consequences change={diff.change} />}
    </>
  );
}

/** What a save will do to the limits in force, and what may be a surprise in that. */
export function Consequences({ change }: { change: ChangeReceipt }): ReactNode {
  return (
    <>
      <FaultList tone="warn" title="Worth a look" faults={change.warnings} />
      <LimitEffects change={change} />
    </>
  );
}

/** The same, of a dry run that may be under way or refused. */
export function DryRun({ preview }: { preview: UseQueryResult<ChangeReply> }): ReactNode {
  if (preview.error) return <SaveRefused error={preview.error} />;
  if (!preview.data) return preview.isLoading && <Loading />;
  return (
    <div aria-busy={preview.isFetching} className="flex flex-col gap-2">
      <Consequences change={preview.data.change} />
    </div>
  );
}

interface FaultListProps {
  tone: 'warn' | 'danger';
  title: string;
  faults: FieldError[];
}

export function FaultList({ tone, title, faults }: FaultListProps): ReactNode {
  if (faults.length === 0) return null;
  return (
    <Notice tone={tone} title={title}>
      <ul aria-label={title} tabIndex={0} className="max-h-48 space-y-1 overflow-y-auto">
        {groupFaults(faults).map(({ place, text }) => (
          <li key={text}>
            {place && <span className="text-muted">{place}: </span>}
            {text}
          </li>
        ))}
      </ul>
    </Notice>
  );
}

/** Why the server would not even preview a change, row by row where it says. */
export function SaveRefused({
  error,
  faults = fieldErrorsOf(error),
}: {
  error: Error;
  faults?: FieldError[];
}): ReactNode {
  if (faults.length === 0) return <Notice tone="danger">{withLabels(error.message)}</Notice>;
  return (
    <FaultList
      tone="danger"
      title={
        faults.length < MAX_ERRORS_LISTED
          ? 'This cannot be applied'
          : `This cannot be applied. Checking stopped after ${formatCount(faults.length)} faults`
      }
      faults={faults}
    />
  );
}
