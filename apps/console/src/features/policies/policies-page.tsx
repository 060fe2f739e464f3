'use client';

import { limitInBrief, type PoliciesUsage, type PolicyView } from '@spillway/contracts';
import { Download, Plus, SlidersHorizontal, Upload } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApi, useApiPages } from '../../data/queries';
import { useRange } from '../../data/range';
import { Can, useCan } from '../../data/session';
import { LinkButton } from '../../ui/button';
import { Sparkline } from '../../ui/charts/sparkline';
import { DataTable, type Column } from '../../ui/data-table';
import { useOpenDialog } from '../../ui/dialog-host';
import { SearchInput } from '../../ui/fields';
import { Menu } from '../../ui/menu';
import { Page, Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { Tabs } from '../../ui/tabs';
import { useUrlState } from '../../ui/url-state';
import { PolicyLink } from '../keys/key-links';
import { OverridesPanel } from '../overrides/overrides-panel';
import { Count } from '../usage/count';
import { PauseButton, RangeControls } from '../usage/range-controls';
import { NotKeptNotice, spanHint } from '../usage/span';
import { ApplyConfigDialog, useExportConfig } from './config-file';
import { PolicyBadges } from './policy-badges';
import { UnmatchedDescriptors } from './unmatched-descriptors';

type Row = PolicyView & { usage?: PoliciesUsage['items'][number] };

export function PoliciesPage(): ReactNode {
  const open = useOpenDialog();
  const canEdit = useCan('operator');
  const exportConfig = useExportConfig();
  const [{ tab }] = useUrlState({ tab: '' });
  return (
    <Page
      title="Policies"
      actions={
        <>
          {tab === 'overrides' ? <PauseButton /> : <RangeControls />}
          <Can role="operator">
            <LinkButton variant="primary" icon={Plus} href="/policies/new/">
              New policy
            </LinkButton>
          </Can>
          <Menu
            label="Policies as code"
            items={[
              { label: 'Export as YAML', icon: Download, onSelect: exportConfig },
              canEdit && {
                label: 'Apply a file',
                icon: Upload,
                onSelect: () => open((close) => <ApplyConfigDialog onClose={close} />),
              },
            ]}
          />
        </>
      }
    >
      <Tabs
        label="Policies"
        tabs={[
          { id: 'policies', label: 'Policies', content: <PoliciesPanel /> },
          { id: 'overrides', label: 'Overrides', content: <OverridesPanel /> },
        ]}
      />
    </Page>
  );
}

function PoliciesPanel(): ReactNode {
  const [{ search }, setUrl] = useUrlState({ search: '' });
  const { params, refresh } = useRange();
  const policies = useApiPages<PolicyView>(
    '/policies',
    { search, limit: 200 },
    { topics: ['policies'] },
  );
  const usage = useApi<PoliciesUsage>('/usage/policies', params, {
    ...refresh,
    everyMs: refresh.everyMs * 3,
  });
  const usageByPolicy = new Map(usage.data?.items.map((item) => [item.policy, item]));

  return (
    <>
      <NotKeptNotice range={usage.data} />
      <UnmatchedDescriptors />
      <Panel
        flush
        title="All policies"
        hint={
          usage.error
            ? `Traffic figures are missing or old. ${usage.error.message}`
            : spanHint(usage.data)
        }
        actions={
          <SearchInput
            label="Search policies"
            value={search}
            onChange={(text) => setUrl({ search: text })}
          />
        }
      >
        <Loaded query={policies}>
          {({ items }) => (
            <DataTable
              label="Policies"
              rows={items.map((policy) => ({ ...policy, usage: usageByPolicy.get(policy.name) }))}
              rowId={({ name }) => name}
              columns={COLUMNS}
              more={policies}
              empty={
                search ? (
                  <EmptyState title="No policy matches">Try part of its name.</EmptyState>
                ) : (
                  <EmptyState
                    icon={SlidersHorizontal}
                    title="No policies yet"
                    action={<LinkButton href="/connect/">Connect a service</LinkButton>}
                  >
                    A service creates the policies that its code declares, when it first connects.
                  </EmptyState>
                )
              }
            />
          )}
        </Loaded>
      </Panel>
    </>
  );
}

function figure(header: string, name: 'admitted' | 'rejected' | 'waited'): Column<Row> {
  return {
    header,
    numeric: true,
    hideBelow: name === 'rejected' ? undefined : 'md',
    sortBy: ({ usage }) => usage?.[name] ?? -1,
    cell: ({ usage }) =>
      usage ? (
        <Count of={usage[name]} loud={name === 'rejected'} />
      ) : (
        <span title="No reports" className="text-muted">
          –
        </span>
      ),
  };
}

const COLUMNS: Column<Row>[] = [
  {
    header: 'Policy',
    grow: true,
    sortBy: ({ name }) => name,
    cell: (policy) => (
      <div className="py-0.5">
        <span className="flex items-center gap-x-1.5 @max-lg:flex-wrap">
          <span className="truncate">
            <PolicyLink name={policy.name} />
          </span>
          <PolicyBadges policy={policy} />
        </span>
        <span className="block truncate text-xs text-muted">
          Per {policy.keyedBy || 'key'}
          {policy.protects && `, protects ${policy.protects}`}
        </span>
      </div>
    ),
  },
  { header: 'Limit', cell: limitInBrief },
  {
    header: 'Traffic',
    hideBelow: 'sm',
    cell: ({ usage }) => usage && <Sparkline {...usage.sparklines} />,
  },
  figure('Admitted', 'admitted'),
  figure('Rejected', 'rejected'),
  figure('Delayed', 'waited'),
  {
    header: 'Overrides',
    numeric: true,
    hideBelow: 'lg',
    sortBy: ({ overrideCount }) => overrideCount,
    cell: ({ overrideCount }) => <Count of={overrideCount} />,
  },
];
