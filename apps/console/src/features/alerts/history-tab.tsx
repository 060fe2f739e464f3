import { ALERT_RESOLUTION_WORDS, type Alert, type AlertResolution } from '@spillway/contracts';
import { CircleCheck, History } from 'lucide-react';
import type { ReactNode } from 'react';
import { useApiPages } from '../../data/queries';
import { Badge } from '../../ui/badge';
import { DataTable } from '../../ui/data-table';
import { formatDuration } from '../../ui/format';
import { Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { Ago } from '../../ui/time';
import { ChangeLimitButton, PolicyLink } from '../keys/key-links';
import { AlertSubject, sentence } from './alert-subject';
import { AlertFilters, useAlertFilter } from './filters';
import { ON_ALERTS } from './queries';

const OUTCOMES: Record<AlertResolution, string> = {
  recovered: 'Recovered',
  'no-data': 'No data',
  displaced: 'Displaced',
  'instance-gone': 'Instance gone',
  'rule-changed': 'Rule changed',
  'policy-deleted': 'Policy deleted',
  announced: 'Announced',
};

function Outcome({ resolution }: { resolution: AlertResolution }): ReactNode {
  const look = resolution === 'recovered' ? ({ tone: 'good', icon: CircleCheck } as const) : {};
  return (
    <span title={ALERT_RESOLUTION_WORDS[resolution]}>
      <Badge {...look}>{OUTCOMES[resolution]}</Badge>
    </span>
  );
}

export function HistoryTab(): ReactNode {
  const [{ rule, policy }] = useAlertFilter();
  const query = useApiPages<Alert>('/alerts/history', { ruleId: rule, policy }, ON_ALERTS);
  return (
    <Panel flush title="Alerts that ended" hint="Kept for 30 days" actions={<AlertFilters />}>
      <Loaded query={query}>
        {({ items }) => (
          <DataTable
            label="Alerts that ended"
            rows={items}
            rowId={({ id }) => id}
            more={query}
            columns={[
              {
                header: 'About',
                clip: true,
                cell: (alert) => <AlertSubject alert={alert} />,
              },
              {
                header: 'Policy',
                clip: true,
                hideBelow: 'md',
                cell: (alert) => alert.policy && <PolicyLink muted name={alert.policy} />,
              },
              {
                header: 'Rule',
                hideBelow: 'sm',
                clip: true,
                cell: ({ ruleName }) => ruleName,
              },
              {
                header: 'Last seen',
                grow: true,
                hideBelow: 'lg',
                cell: ({ summary }) => (
                  <span className="text-muted" title={summary}>
                    {sentence(summary)}
                  </span>
                ),
              },
              { header: 'Outcome', cell: ({ resolution }) => <Outcome resolution={resolution!} /> },
              {
                header: 'Lasted',
                numeric: true,
                hideBelow: 'sm',
                cell: ({ firedAt, resolvedAt, resolution }) =>
                  resolution !== 'announced' &&
                  formatDuration(Date.parse(resolvedAt!) - Date.parse(firedAt!)),
              },
              {
                header: 'Ended',
                numeric: true,
                cell: ({ resolvedAt }) => <Ago time={resolvedAt!} />,
              },
              {
                header: 'Actions',
                hideHeader: true,
                hideBelow: 'md',
                cell: (alert) =>
                  alert.key !== null && (
                    <ChangeLimitButton policy={alert.policy!} keyName={alert.key} />
                  ),
              },
            ]}
            empty={
              <EmptyState icon={History} title="No alert has ended">
                {rule || policy
                  ? 'None matches these filters. Choose every rule and policy to see them all.'
                  : 'An alert moves here when it resolves, with how long it lasted and why it ended.'}
              </EmptyState>
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}
