'use client';

import { Layers } from 'lucide-react';
import type { ReactNode } from 'react';
import { LinkButton } from '../../ui/button';
import { Page } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { usePlans } from '../customers/use-plans';
import { OutgrownPanel } from './outgrown-panel';
import { PlansTablePanel } from './plans-table-panel';

export function PlansPage(): ReactNode {
  return (
    <Page
      title="Plans"
      description="What each plan gives a customer, in every policy whose keys are customers."
    >
      <Loaded query={usePlans()}>
        {(table) =>
          table.policies.length === 0 ? (
            <EmptyState
              icon={Layers}
              title="No policy uses customers yet"
              action={<LinkButton href="/policies/">All policies</LinkButton>}
            >
              Tick “Keys are customers’ ids” in a policy’s editor, and its plans show here.
            </EmptyState>
          ) : (
            <>
              <PlansTablePanel table={table} />
              <OutgrownPanel />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
