import { plural, type Channel, type Delivery } from '@spillway/contracts';
import { Pencil, Plus, Radio, Send, Trash2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../../../data/api';
import { useAction } from '../../../data/queries';
import { useCan } from '../../../data/session';
import { Button } from '../../../ui/button';
import { DataTable } from '../../../ui/data-table';
import { useOpenDialog } from '../../../ui/dialog-host';
import { Menu } from '../../../ui/menu';
import { Panel } from '../../../ui/page';
import { EmptyState, Loaded } from '../../../ui/states';
import { Ago } from '../../../ui/time';
import { useToast } from '../../../ui/toasts';
import { useConfirm } from '../../changes/use-confirm';
import { useChannels, useRules } from '../queries';
import { ChannelDialog } from './channel-dialog';
import { CHANNEL_FORMS } from './channel-forms';
import { HealthBadge } from './channel-health';

export function ChannelsTab(): ReactNode {
  const open = useOpenDialog();
  const isAdmin = useCan('admin');
  const rules = useRules().data?.items ?? [];
  const usersOf = ({ id }: Channel): number =>
    rules.filter(({ channelIds }) => channelIds.includes(id)).length;
  return (
    <Panel
      flush
      title="Channels"
      actions={
        isAdmin && (
          <Button
            variant="primary"
            icon={Plus}
            onClick={() => open((close) => <ChannelDialog onClose={close} />)}
          >
            New channel
          </Button>
        )
      }
    >
      <Loaded query={useChannels()}>
        {({ items }) => (
          <DataTable
            label="Channels"
            rows={items}
            rowId={({ id }) => id}
            columns={[
              {
                header: 'Channel',
                grow: true,
                cell: (channel) => <ChannelName channel={channel} />,
              },
              {
                header: 'Used by',
                hideBelow: 'md',
                cell: (channel) =>
                  usersOf(channel) > 0 ? (
                    plural(usersOf(channel), 'rule')
                  ) : (
                    <span className="text-muted">No rule</span>
                  ),
              },
              { header: 'State', cell: (channel) => <ChannelState channel={channel} /> },
              isAdmin && {
                header: 'Actions',
                hideHeader: true,
                cell: (channel) => <ChannelActions channel={channel} />,
              },
            ]}
            empty={
              <EmptyState icon={Radio} title="Alerts reach nobody yet">
                {isAdmin ? 'Add' : 'Ask an admin to add'} a channel for Slack, e-mail, PagerDuty,
                Alertmanager or a signed webhook.
              </EmptyState>
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}

function ChannelName({ channel: { name, type, target } }: { channel: Channel }): ReactNode {
  const { label, icon: Icon } = CHANNEL_FORMS[type];
  return (
    <div className="flex items-center gap-3 py-1">
      <Icon aria-hidden className="size-4 shrink-0 text-muted max-sm:hidden" />
      <div className="min-w-0">
        <p className="truncate font-medium">{name}</p>
        <p className="truncate text-xs text-muted">
          {label} · {target}
        </p>
      </div>
    </div>
  );
}

function ChannelState({ channel }: { channel: Channel }): ReactNode {
  const { lastAttempt, pausedUntil, health } = channel;
  return (
    <span className="flex items-center gap-2" title={lastAttempt?.detail}>
      <HealthBadge health={health} />
      <span className="text-xs text-muted max-sm:hidden">
        {health === 'paused' ? (
          <>
            Resumes <Ago time={pausedUntil!} />
          </>
        ) : (
          lastAttempt && <Ago time={lastAttempt.at} />
        )}
      </span>
    </span>
  );
}

function reachOf({ state, attempts: [attempt] }: Delivery): string {
  if (state !== 'delivered') return 'did not reach';
  return attempt?.refused ? 'reached only part of' : 'reached';
}

function ChannelActions({ channel }: { channel: Channel }): ReactNode {
  const open = useOpenDialog();
  const confirm = useConfirm();
  const toast = useToast();
  const path = `/channels/${channel.id}`;
  const test = useAction(
    () => api.post<Delivery>(`${path}/test`),
    (test) =>
      toast({
        title: `The test ${reachOf(test)} ${channel.name}`,
        detail: test.attempts[0]?.detail,
      }),
  );
  const onError = (error: Error): void =>
    toast({ title: 'No test was sent', detail: error.message });
  return (
    <div className="flex gap-1">
      <Button
        size="sm"
        icon={Send}
        busy={test.isPending}
        onClick={() => test.mutate(undefined, { onError })}
      >
        <span className="max-sm:sr-only">Send a test</span>
      </Button>
      <Menu
        size="sm"
        label={`Actions for ${channel.name}`}
        items={[
          {
            label: 'Edit',
            icon: Pencil,
            onSelect: () => open((close) => <ChannelDialog channel={channel} onClose={close} />),
          },
          {
            label: 'Delete',
            icon: Trash2,
            danger: true,
            onSelect: () =>
              confirm({
                title: `Delete “${channel.name}”?`,
                consequence:
                  'It is first told that its open incidents are closed. Then its secrets and its log are deleted. This cannot be undone.',
                submitLabel: 'Delete channel',
                run: () => api.delete(path),
              }),
          },
        ]}
      />
    </div>
  );
}
