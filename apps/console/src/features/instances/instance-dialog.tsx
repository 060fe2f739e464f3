import { formatCount, type Instance } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { Badge } from '../../ui/badge';
import { DataTable } from '../../ui/data-table';
import { Dialog } from '../../ui/dialog';
import { Facts } from '../../ui/facts';
import { formatTime } from '../../ui/format';
import { Notice } from '../../ui/notice';
import { PolicyLink } from '../keys/key-links';
import { InstanceStatus, linkColumns, roundTrip } from './link-figures';

type UsedPolicy = Instance['policies'][number];

export function InstanceDialog({
  instance,
  onClose,
}: {
  instance: Instance;
  onClose(): void;
}): ReactNode {
  const { service, host, pid, stats, lostAt, appliedVersion, policies, problems } = instance;
  const isRefused = instance.status === 'refused';
  return (
    <Dialog wide title={service} description={`${host}, pid ${pid}`} onClose={onClose}>
      {problems.map((problem) => (
        <Notice key={problem} tone={isRefused ? 'danger' : 'warn'}>
          {problem}.
          {isRefused && ' Until then it decides every call as in an outage, and reports nothing.'}
        </Notice>
      ))}
      <div className="grid items-start gap-x-10 gap-y-1.5 sm:grid-cols-2">
        <Facts
          items={[
            ['Status', <InstanceStatus key="status" instance={instance} />],
            [isRefused ? 'Last tried' : 'Connected', formatTime(instance.connectedAt)],
            lostAt !== null && !isRefused && ['Lost', formatTime(lostAt)],
            ['Policies at version', appliedVersion ?? 'Not synced yet'],
            ['SDK', instance.sdkVersion],
          ]}
        />
        <Facts
          items={[
            ['Token', instance.tokenName],
            [
              'Server',
              <code key="server" title={instance.replica}>
                {instance.replica.slice(0, 8)}
              </code>,
            ],
            ['Round trip, p99', roundTrip(stats.roundTripP99Ms)],
            !isRefused && ['Leases recalled', formatCount(stats.recalls)],
          ]}
        />
      </div>
      <div
        className="rounded-md border"
        onClick={(event) => (event.target as Element).closest('a') && onClose()}
      >
        <DataTable<UsedPolicy>
          label="Policies of this instance"
          rows={policies}
          rowId={({ name }) => name}
          columns={[
            {
              header: 'Policy',
              grow: true,
              cell: ({ name, declared, differs }) => (
                <span className="flex items-center gap-2">
                  <span className="truncate">
                    <PolicyLink name={name} />
                  </span>
                  {!declared && <Badge>Parent</Badge>}
                  {differs && <Badge>Code differs</Badge>}
                </span>
              ),
            },
            ...linkColumns<UsedPolicy>(() => isRefused),
          ]}
          empty={<p className="px-4 py-3 text-muted">Its code declares no policy.</p>}
        />
      </div>
      {policies.some(({ differs }) => differs) && (
        <p className="text-xs text-muted">
          Where the code differs, the server’s version is in force. The code’s applies only if the
          process starts while it cannot reach the server.
        </p>
      )}
    </Dialog>
  );
}
