import { MAX_BULK_EDITS, type OverrideView, type PolicyView } from '@spillway/contracts';
import { Download, Plus, Upload } from 'lucide-react';
import { useMemo, useState, type ReactNode } from 'react';
import { apiUrl, type Params } from '../../data/api';
import { useApiPages } from '../../data/queries';
import { policyPath } from '../../data/routes';
import { Can, useCan } from '../../data/session';
import { Button, LinkButton } from '../../ui/button';
import { DataTable } from '../../ui/data-table';
import { useOpenDialog } from '../../ui/dialog-host';
import { SearchInput, Select, type Option } from '../../ui/fields';
import { formatCount } from '../../ui/format';
import { Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { useUrlState } from '../../ui/url-state';
import { ManagedNotice } from '../policies/managed';
import { usePolicy } from '../policies/use-policy';
import { BulkEditDialog } from './bulk-edit-dialog';
import { ImportDialog } from './import-dialog';
import { overrideColumns } from './override-columns';
import { OverrideDialog } from './override-dialog';
import { draftOfOverride } from './override-draft';
import { RemoveOverridesDialog } from './remove-overrides-dialog';

const FILTERS: (Option & { params: Params })[] = [
  { value: '', label: 'All overrides', params: {} },
  { value: 'temporary', label: 'Temporary', params: { temporary: true } },
  { value: 'blocked', label: 'Blocked', params: { blocked: true } },
  { value: 'prefix', label: 'Prefixes', params: { match: 'prefix' } },
];
const ON_PLAN = 'plan:';

const paramsOf = (show: string): Params | undefined =>
  show.startsWith(ON_PLAN)
    ? { plan: show.slice(ON_PLAN.length) }
    : FILTERS.find(({ value }) => value === show)?.params;

/** An id is unique only within its policy. */
const rowId = ({ policy, id }: OverrideView): string => `${policy}/${id}`;

/** The overrides of a policy, or with none named, of them all. */
export function OverridesPanel({ policy: name = '' }: { policy?: string }): ReactNode {
  const policy = usePolicy(name).data;
  const canEdit = useCan('operator');
  const [{ contains, show }, setUrl] = useUrlState({ contains: '', show: '' });
  const filter = { contains, ...paramsOf(show) };
  const path = name ? policyPath(name, '/overrides') : '/overrides';
  const query = useApiPages<OverrideView>(path, filter, { topics: ['policies'] });
  // The rows themselves are kept, since a later search may no longer list them.
  const [selected, setSelected] = useState<OverrideView[]>([]);
  const select = (ids: Record<string, true>): void => {
    const known = new Map(
      [...selected, ...(query.data?.items ?? [])].map((row) => [rowId(row), row]),
    );
    setSelected(Object.keys(ids).flatMap((id) => known.get(id) ?? []));
  };
  const selectedIds = useMemo(
    () => Object.fromEntries(selected.map((row) => [rowId(row), true as const])),
    [selected],
  );
  const plans = Object.keys(policy?.plans ?? {}).map((plan) => ({
    value: ON_PLAN + plan,
    label: `On plan ${plan}`,
  }));

  return (
    <Panel
      flush
      title="Overrides"
      actions={
        <>
          <SearchInput
            label="Search keys and notes"
            value={contains}
            onChange={(text) => setUrl({ contains: text })}
          />
          <Select
            aria-label="Show"
            value={show}
            onChange={(value) => setUrl({ show: value })}
            options={[...FILTERS, ...plans]}
          />
          {policy && (
            <>
              <LinkButton download icon={Download} href={apiUrl(`${path}/export`, filter)}>
                {contains || show ? 'Export matches' : 'Export all'}
              </LinkButton>
              <Can role="operator">
                <AddButtons policy={policy} />
              </Can>
            </>
          )}
        </>
      }
    >
      {name && (
        <div className="px-4 py-3 empty:hidden">
          <ManagedNotice ofOverrides section="policies" name={name} />
        </div>
      )}
      <Loaded query={query}>
        {({ items }) => (
          <DataTable
            label="Overrides"
            rows={items}
            rowId={rowId}
            more={query}
            columns={overrideColumns({ policy: !name, actions: canEdit })}
            selection={
              canEdit && name
                ? { ids: selectedIds, onChange: select, labelOf: ({ key }) => key }
                : undefined
            }
            empty={
              contains || show ? (
                <EmptyState title="No override matches">
                  Change the search or the filter.
                </EmptyState>
              ) : (
                <EmptyState title="Every key has its policy’s limit">
                  An override gives one key, or all keys with a prefix, a limit or plan of its own.
                  {name
                    ? ' Add one, or import a spreadsheet of them.'
                    : ' Open a policy to add or import them.'}
                </EmptyState>
              )
            }
          />
        )}
      </Loaded>
      {policy && selected.length > 0 && (
        <SelectionBar policy={policy} selected={selected} onClear={() => setSelected([])} />
      )}
    </Panel>
  );
}

function AddButtons({ policy }: { policy: PolicyView }): ReactNode {
  const open = useOpenDialog();
  const add = (): void =>
    open((close) => (
      <OverrideDialog policy={policy} initial={draftOfOverride({})} onClose={close} />
    ));
  return (
    <>
      <Button
        icon={Upload}
        onClick={() => open((close) => <ImportDialog policy={policy} onClose={close} />)}
      >
        Import
      </Button>
      <Button variant="primary" icon={Plus} onClick={add}>
        Add override
      </Button>
    </>
  );
}

interface SelectionBarProps {
  policy: PolicyView;
  selected: OverrideView[];
  onClear(): void;
}

function SelectionBar({ policy, selected, onClear }: SelectionBarProps): ReactNode {
  const open = useOpenDialog();
  const edit = (): void =>
    open((close) => (
      <BulkEditDialog policy={policy} overrides={selected} onDone={onClear} onClose={close} />
    ));
  const remove = (): void =>
    open((close) => (
      <RemoveOverridesDialog overrides={selected} onDone={onClear} onClose={close} />
    ));
  return (
    <div className="popup fixed bottom-4 left-1/2 z-20 flex -translate-x-1/2 items-center gap-2 py-1.5 pr-1.5 pl-4 whitespace-nowrap">
      <span className="mr-2 font-medium">{formatCount(selected.length)} selected</span>
      {selected.length > MAX_BULK_EDITS ? (
        `For more than ${formatCount(MAX_BULK_EDITS)}, export and import.`
      ) : (
        <>
          <Button onClick={edit}>Edit</Button>
          <Button onClick={remove}>Remove</Button>
        </>
      )}
      <Button variant="ghost" onClick={onClear}>
        Clear
      </Button>
    </div>
  );
}
