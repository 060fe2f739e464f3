'use client';

import type { CustomerLimit, CustomerView } from '@spillway/contracts';
import { Building2, Pencil } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { flushSync } from 'react-dom';
import { hasStatus, withParams } from '../../data/api';
import { useApi, useApiPages } from '../../data/queries';
import { customerPath } from '../../data/routes';
import { Can, useCan } from '../../data/session';
import { Badge } from '../../ui/badge';
import { Button, LinkButton } from '../../ui/button';
import { useOpenDialog } from '../../ui/dialog-host';
import { Facts } from '../../ui/facts';
import { formatTime } from '../../ui/format';
import { KeyText } from '../../ui/key-text';
import { Link, useNavigate } from '../../ui/link';
import { Columns, Page, Panel } from '../../ui/page';
import { EmptyState, Loaded, Loading } from '../../ui/states';
import { Ago } from '../../ui/time';
import { useUrlState } from '../../ui/url-state';
import { FiringAlertsPanel } from '../alerts/firing-alerts-panel';
import { ChangeList } from '../changes/change-list';
import { RangeControls } from '../usage/range-controls';
import { CustomerDialog } from './customer-dialog';
import { CustomerLimitsPanel } from './customer-limits-panel';
import { titleOf } from './customer-link';
import { CustomerMenu } from './customer-menu';
import { CustomerTraffic } from './customer-traffic';
import { PlanFitPanel } from './plan-fit-panel';

const PARENTS = [{ label: 'Customers', href: '/customers/' }];

export function CustomerPage(): ReactNode {
  const [{ id }] = useUrlState({ id: '' });
  const navigate = useNavigate();
  const [removedId, setRemovedId] = useState<string>();
  // Until the next page is there, nothing may ask for the customer any more.
  if (removedId === id) return <Loading />;
  const onRemoved = (): void => {
    flushSync(() => setRemovedId(id));
    navigate('/customers/');
  };
  return <IfCustomerExists key={id} id={id} onRemoved={onRemoved} />;
}

function IfCustomerExists({ id, onRemoved }: { id: string; onRemoved(): void }): ReactNode {
  const query = useApi<CustomerView>(customerPath(id), undefined, {
    topics: ['policies'],
    enabled: id !== '',
  });
  if (id !== '' && !hasStatus(query.error, 404)) {
    return (
      <Loaded query={query}>
        {(customer) => <CustomerDetails customer={customer} onRemoved={onRemoved} />}
      </Loaded>
    );
  }
  return (
    <Page title="No such customer" parents={PARENTS}>
      <EmptyState
        icon={Building2}
        title={id ? `No customer has the id “${id}”` : 'This address names no customer'}
        action={<LinkButton href="/customers/">All customers</LinkButton>}
      >
        Ids are compared exactly. Search the list for part of a name or an id.
      </EmptyState>
    </Page>
  );
}

function CustomerDetails({
  customer,
  onRemoved,
}: {
  customer: CustomerView;
  onRemoved(): void;
}): ReactNode {
  const open = useOpenDialog();
  const isViewer = useCan('viewer');
  const { id, plan, billingAnchor, note, updatedAt } = customer;
  const limits = useApiPages<CustomerLimit>(customerPath(id, '/limits'), undefined, {
    topics: ['policies', 'usage'],
  });
  return (
    <Page
      title={titleOf(customer)}
      heading={<KeyText value={titleOf(customer)} />}
      parents={PARENTS}
      badges={plan && <Badge tone="accent">{plan}</Badge>}
      actions={
        <>
          {isViewer && <RangeControls />}
          <Can role="billing">
            <Button
              variant="primary"
              icon={Pencil}
              onClick={() =>
                open((close) => <CustomerDialog customer={customer} onClose={close} />)
              }
            >
              Edit
            </Button>
            <CustomerMenu customer={customer} onRemoved={onRemoved} />
          </Can>
        </>
      }
    >
      <Columns
        aside={
          <>
            <Panel
              title="Details"
              actions={
                <Link href={withParams('/statements/', { customer: id })} className="link text-xs">
                  Statement
                </Link>
              }
            >
              <Facts
                items={[
                  ['Id', <KeyText key="id" value={id} />],
                  ['Plan', plan ?? 'None'],
                  [
                    'Months run from',
                    billingAnchor ? formatTime(billingAnchor, 'full') : 'The 1st',
                  ],
                  note !== undefined && ['Note', note],
                  ['Changed', <Ago key="changed" time={updatedAt} />],
                ]}
              />
            </Panel>
            {isViewer && <PlanFitPanel customer={customer} />}
            {isViewer && limits.data && (
              <FiringAlertsPanel
                alertKey={id}
                policies={limits.data.items.map(({ policy }) => policy)}
              />
            )}
          </>
        }
      >
        <CustomerLimitsPanel id={id} query={limits} />
        {isViewer && <CustomerTraffic id={id} />}
        {isViewer && (
          <Panel flush title="History" className="max-xl:order-1">
            <ChangeList
              path={customerPath(id, '/history')}
              aboutKey={id}
              emptyHint="Change its plan or one of its limits, and it shows here."
            />
          </Panel>
        )}
      </Columns>
    </Page>
  );
}
