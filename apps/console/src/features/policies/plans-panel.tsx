import { limitInBrief, resolveTerms, type PolicyView } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { withParams } from '../../data/api';
import { policyHref } from '../../data/routes';
import { Can } from '../../data/session';
import { DataTable } from '../../ui/data-table';
import { formatCount } from '../../ui/format';
import { Link } from '../../ui/link';
import { Panel } from '../../ui/page';
import { usePlans } from '../customers/use-plans';

function CustomersOn({ plan }: { plan: string }): ReactNode {
  const count = usePlans().data?.plans.find(({ name }) => name === plan)?.customers;
  return (
    count !== undefined && (
      <Link href={withParams('/customers/', { plan })} className="link">
        {formatCount(count)}
      </Link>
    )
  );
}

export function PlansPanel({ policy }: { policy: PolicyView }): ReactNode {
  const assigned = new Map(Object.entries(policy.planUse));
  return (
    <Panel
      flush
      title="Plans"
      actions={
        <Can role="operator">
          <Link href={policyHref(policy.name, { tab: 'edit' })} className="link text-xs">
            Edit plans
          </Link>
        </Can>
      }
    >
      <DataTable
        label="Plans"
        rows={Object.keys(policy.plans).map((plan) => ({ plan }))}
        rowId={({ plan }) => plan}
        empty={
          <p className="px-4 py-3 text-muted">
            None. Add a plan, such as “pro”, to give many keys one named limit.
          </p>
        }
        columns={[
          {
            header: 'Plan',
            grow: true,
            cell: ({ plan }) => (
              <p className="py-0.5 font-medium whitespace-normal wrap-anywhere">
                {plan}{' '}
                <span className="ml-1 font-normal text-muted">
                  {limitInBrief(resolveTerms(policy, undefined, plan))}
                </span>
              </p>
            ),
          },
          policy.perCustomer && {
            header: 'Customers',
            numeric: true,
            cell: ({ plan }) => <CustomersOn plan={plan} />,
          },
          {
            header: 'Overrides',
            numeric: true,
            cell: ({ plan }) => (
              <Link
                href={policyHref(policy.name, { tab: 'overrides', show: `plan:${plan}` })}
                className="link"
              >
                {formatCount(assigned.get(plan) ?? 0)}
              </Link>
            ),
          },
        ]}
      />
    </Panel>
  );
}
