'use client';

import type { KeyPage, KeyRow, Page as ApiPage, PolicyView } from '@spillway/contracts';
import { KeyRound } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useApi, useApiPages } from '../../data/queries';
import { useRange } from '../../data/range';
import { plural } from '../../ui/format';
import { Link } from '../../ui/link';
import { Columns, Page, Panel } from '../../ui/page';
import { EmptyState } from '../../ui/states';
import { FiringAlertsPanel } from '../alerts/firing-alerts-panel';
import { ChangeList } from '../changes/change-list';
import { LIMIT_SUBJECTS } from '../changes/change-wording';
import { HeatMapPanel } from '../usage/heat-map';
import { KeyTable } from '../usage/key-table';
import { RangeControls } from '../usage/range-controls';
import { spanHint } from '../usage/span';
import { TrafficPanel } from '../usage/traffic-panel';
import { ConnectGuide } from './connect-page';
import { FleetPanel } from './fleet-panel';

export function OverviewPage(): ReactNode {
  const policies = useApi<ApiPage<PolicyView>>('/policies', { limit: 1 });
  // Decided once, so that the guide stays to show the first instance connect.
  const [firstRun, setFirstRun] = useState<boolean>();
  if (firstRun === undefined && policies.isFetchedAfterMount) {
    setFirstRun(policies.data?.items.length === 0);
  }
  if (firstRun) {
    return (
      <Page
        title="Welcome to Spillway"
        description="Three steps put your first service under a limit."
      >
        <ConnectGuide onDone={() => setFirstRun(false)} />
      </Page>
    );
  }
  return (
    <Page title="Overview" actions={<RangeControls />}>
      <Columns
        aside={
          <>
            <FiringAlertsPanel />
            <FleetPanel />
            <RecentChanges />
          </>
        }
      >
        <TrafficPanel />
        <ExhaustedKeys />
        <HeatMapPanel />
      </Columns>
    </Page>
  );
}

function ExhaustedKeys(): ReactNode {
  const { params, refresh } = useRange();
  const query = useApiPages<KeyRow, KeyPage>(
    '/exhausted',
    { ...params, limit: 8 },
    { ...refresh, everyMs: refresh.everyMs * 2 },
  );
  const total = query.data?.total;
  return (
    <Panel
      flush
      title="Most exhausted keys"
      hint={spanHint(query.data, !!total && `${plural(total, 'key')} exhausted`)}
    >
      <KeyTable
        acrossPolicies
        label="Most exhausted keys"
        query={query}
        empty={
          <EmptyState icon={KeyRound} title="No key was exhausted in this range">
            A key shows here within seconds of finding its bucket empty. To look further back,
            choose a longer range.
          </EmptyState>
        }
      />
    </Panel>
  );
}

function RecentChanges(): ReactNode {
  return (
    <Panel
      flush
      title="Recent changes"
      actions={
        <Link href="/audit/" className="link text-xs">
          All changes
        </Link>
      }
    >
      <ChangeList
        latestOnly
        filter={{ subjectType: LIMIT_SUBJECTS, limit: 5 }}
        emptyHint="Change a limit and it shows here."
      />
    </Panel>
  );
}
