'use client';

import type { CustomerView } from '@spillway/contracts';
import { Building2, Download, Pencil, Plus, Upload } from 'lucide-react';
import type { ReactNode } from 'react';
import { apiUrl } from '../../data/api';
import { useApiPages } from '../../data/queries';
import { Can, useCan } from '../../data/session';
import { Badge } from '../../ui/badge';
import { Button, LinkButton } from '../../ui/button';
import { DataTable, type Column } from '../../ui/data-table';
import { useOpenDialog } from '../../ui/dialog-host';
import { SearchInput, Select } from '../../ui/fields';
import { formatCount, formatTime } from '../../ui/format';
import { Notice } from '../../ui/notice';
import { Page, Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { Ago } from '../../ui/time';
import { useUrlState } from '../../ui/url-state';
import { CustomerDialog } from './customer-dialog';
import { CustomerLink, titleOf } from './customer-link';
import { CustomerMenu } from './customer-menu';
import { ImportCustomersDialog } from './import-customers-dialog';
import { usePlans } from './use-plans';

const COLUMNS: Column<CustomerView>[] = [
  { header: 'Customer', grow: true, cell: ({ id, name }) => <CustomerLink id={id} name={name} /> },
  {
    header: 'Plan',
    cell: ({ plan }) => (plan ? <Badge>{plan}</Badge> : <span className="text-muted">none</span>),
  },
  {
    header: 'Billing anchor',
    hideBelow: 'md',
    cell: ({ billingAnchor }) =>
      billingAnchor && (
        <span title={formatTime(billingAnchor, 'full')}>{formatTime(billingAnchor, 'day')}</span>
      ),
  },
  {
    header: 'Note',
    clip: true,
    hideBelow: 'lg',
    cell: ({ note }) => (
      <span title={note} className="text-muted">
        {note}
      </span>
    ),
  },
  {
    header: 'Changed',
    numeric: true,
    hideBelow: 'sm',
    cell: ({ updatedAt }) => (
      <span className="text-muted">
        <Ago time={updatedAt} />
      </span>
    ),
  },
];

const ACTIONS: Column<CustomerView> = {
  header: 'Actions',
  hideHeader: true,
  cell: (customer) => <RowActions customer={customer} />,
};

function RowActions({ customer }: { customer: CustomerView }): ReactNode {
  const open = useOpenDialog();
  return (
    <span className="flex">
      <Button
        variant="ghost"
        size="sm"
        icon={Pencil}
        aria-label={`Edit ${titleOf(customer)}`}
        onClick={() => open((close) => <CustomerDialog customer={customer} onClose={close} />)}
      />
      <CustomerMenu size="sm" customer={customer} />
    </span>
  );
}

export function CustomersPage(): ReactNode {
  const open = useOpenDialog();
  const canEdit = useCan('billing');
  const [{ search, plan }, setUrl] = useUrlState({ search: '', plan: '' });
  const filter = { search: search.trim(), plan };
  const isFiltered = Boolean(filter.search || plan);
  const query = useApiPages<CustomerView>('/customers', filter, { topics: ['policies'] });
  const table = usePlans().data;
  const plans = new Set(['', ...(table?.plans.map(({ name }) => name) ?? []), plan]);
  const total = table?.plans.reduce(
    (sum, { customers }) => sum + customers,
    table.customersWithoutPlan,
  );

  return (
    <Page
      title="Customers"
      description="A customer’s plan applies in every policy whose keys are customers."
      actions={
        <Can role="billing">
          <Button
            icon={Upload}
            onClick={() => open((close) => <ImportCustomersDialog onClose={close} />)}
          >
            Import
          </Button>
          <Button
            variant="primary"
            icon={Plus}
            onClick={() => open((close) => <CustomerDialog onClose={close} />)}
          >
            Add customer
          </Button>
        </Can>
      }
    >
      {table?.policies.length === 0 && (
        <Notice tone="accent" title="No policy uses customers yet">
          Tick “Keys are customers’ ids” in a policy’s editor, and give it plans.
        </Notice>
      )}
      <Panel
        flush
        title="All customers"
        hint={total !== undefined && formatCount(total)}
        actions={
          <>
            <SearchInput
              label="Search names and ids"
              value={search}
              onChange={(text) => setUrl({ search: text })}
            />
            {plans.size > 1 && (
              <Select
                aria-label="On plan"
                value={plan}
                options={[...plans].map((value) => ({ value, label: value || 'Every plan' }))}
                onChange={(value) => setUrl({ plan: value })}
              />
            )}
            <LinkButton download icon={Download} href={apiUrl('/customers/export', filter)}>
              {isFiltered ? 'Export matches' : 'Export all'}
            </LinkButton>
          </>
        }
      >
        <Loaded query={query}>
          {({ items }) => (
            <DataTable
              label="Customers"
              rows={items}
              rowId={({ id }) => id}
              more={query}
              columns={[...COLUMNS, canEdit && ACTIONS]}
              empty={
                isFiltered ? (
                  <EmptyState title="No customer matches">
                    Change the search or the plan.
                  </EmptyState>
                ) : (
                  <EmptyState icon={Building2} title="No customers">
                    Add one, import a spreadsheet of them, or set their plans from your billing
                    system’s webhook.
                  </EmptyState>
                )
              }
            />
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}
