import type { Delivery, DeliveryState } from '@spillway/contracts';
import {
  CircleCheck,
  CircleX,
  Clock,
  Redo2,
  RotateCw,
  Send,
  TriangleAlert,
  type LucideIcon,
} from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { useAction, useApiPages } from '../../data/queries';
import { useCan } from '../../data/session';
import { Badge, type Tone } from '../../ui/badge';
import { Button } from '../../ui/button';
import { DataTable } from '../../ui/data-table';
import { Dialog } from '../../ui/dialog';
import { useOpenDialog } from '../../ui/dialog-host';
import { optionsOf, Select } from '../../ui/fields';
import { formatDuration, formatTime } from '../../ui/format';
import { Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { Ago } from '../../ui/time';
import { useToast } from '../../ui/toasts';
import { useUrlState } from '../../ui/url-state';
import { ON_ALERTS, useChannels } from './queries';

type Shown = DeliveryState | 'retrying' | 'partial';

const STATES: Record<Shown, { label: string; tone: Tone; icon: LucideIcon }> = {
  delivered: { label: 'Delivered', tone: 'good', icon: CircleCheck },
  partial: { label: 'Partly delivered', tone: 'warn', icon: TriangleAlert },
  pending: { label: 'Waiting', tone: 'neutral', icon: Clock },
  retrying: { label: 'Retrying', tone: 'warn', icon: RotateCw },
  failed: { label: 'Failed', tone: 'danger', icon: CircleX },
  superseded: { label: 'Superseded', tone: 'neutral', icon: Redo2 },
};

const FILTERS = optionsOf({
  '': 'Every state',
  delivered: 'Delivered',
  pending: 'Waiting',
  failed: 'Failed or retrying',
  superseded: 'Superseded',
});

function shownStateOf({ state, attempts }: Delivery): Shown {
  if (state === 'pending' && attempts.length > 0) return 'retrying';
  return state === 'delivered' && attempts.at(-1)?.refused ? 'partial' : state;
}

function DeliveryBadge({ delivery }: { delivery: Delivery }): ReactNode {
  const { label, ...look } = STATES[shownStateOf(delivery)];
  return <Badge {...look}>{label}</Badge>;
}

export function DeliveriesTab(): ReactNode {
  const open = useOpenDialog();
  const [{ channel, state }, setUrl] = useUrlState({ channel: '', state: '' });
  const canRetry = useCan('operator');
  const channels = useChannels().data?.items ?? [];
  const filter = state === 'failed' ? { failing: true } : { state };
  const query = useApiPages<Delivery>('/deliveries', { channelId: channel, ...filter }, ON_ALERTS);
  return (
    <Panel
      flush
      title="Messages"
      hint="Retried for up to a day"
      actions={
        <>
          <Select
            aria-label="Channel"
            value={channel}
            onChange={(id) => setUrl({ channel: id })}
            options={[
              { value: '', label: 'Every channel' },
              ...channels.map(({ id, name }) => ({ value: id, label: name })),
            ]}
          />
          <Select
            aria-label="State"
            value={state}
            onChange={(value) => setUrl({ state: value })}
            options={FILTERS}
          />
        </>
      }
    >
      <Loaded query={query}>
        {({ items }) => (
          <DataTable
            label="Messages"
            rows={items}
            rowId={({ id }) => id}
            more={query}
            columns={[
              { header: 'State', cell: (delivery) => <DeliveryBadge delivery={delivery} /> },
              {
                header: 'Message',
                grow: true,
                cell: (delivery) => (
                  <button
                    type="button"
                    className="line-clamp-3 text-left whitespace-normal wrap-anywhere hover:underline"
                    onClick={() =>
                      open((close) => <AttemptsDialog delivery={delivery} onClose={close} />)
                    }
                  >
                    {delivery.title}
                  </button>
                ),
              },
              {
                header: 'Channel',
                hideBelow: 'sm',
                clip: true,
                cell: ({ channelName }) => channelName,
              },
              {
                header: 'Last answer',
                hideBelow: 'lg',
                clip: true,
                cell: ({ attempts }) => (
                  <span className="text-muted">{attempts.at(-1)?.detail}</span>
                ),
              },
              {
                header: 'Attempts',
                numeric: true,
                hideBelow: 'md',
                cell: ({ attempts }) => attempts.length,
              },
              {
                header: 'Queued',
                numeric: true,
                hideBelow: 'sm',
                cell: ({ createdAt }) => <Ago time={createdAt} />,
              },
              canRetry && {
                header: 'Actions',
                hideHeader: true,
                cell: (delivery) => <RetryButton delivery={delivery} />,
              },
            ]}
            empty={
              <EmptyState icon={Send} title="No messages">
                {channel || state
                  ? 'None matches these filters.'
                  : 'Every message to a channel shows here, with each attempt. Send a test from Channels to see one.'}
              </EmptyState>
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}

function RetryButton({ delivery: { id, state, event } }: { delivery: Delivery }): ReactNode {
  const toast = useToast();
  const retry = useAction(() => api.post(`/deliveries/${id}/retry`));
  if (event === 'test' || (state !== 'pending' && state !== 'failed')) return null;
  const onError = (error: Error): void => toast({ title: 'Not retried', detail: error.message });
  return (
    <Button
      size="sm"
      icon={RotateCw}
      busy={retry.isPending}
      onClick={() => retry.mutate(undefined, { onError })}
    >
      <span className="max-sm:sr-only">Retry</span>
    </Button>
  );
}

function AttemptsDialog({ delivery, onClose }: { delivery: Delivery; onClose(): void }): ReactNode {
  const { title, channelName, state, attempts, nextAttemptAt } = delivery;
  return (
    <Dialog title={`Message to ${channelName}`} description={title} onClose={onClose}>
      <p className="flex flex-wrap items-center gap-2 text-muted">
        <DeliveryBadge delivery={delivery} />
        {nextAttemptAt && (
          <span>
            Next attempt <Ago time={nextAttemptAt} />.
          </span>
        )}
        {state === 'superseded' && 'A newer message took its place, or a silence covered it.'}
      </p>
      <ol aria-label="Attempts" className="divide-y rounded-md border empty:hidden">
        {attempts.map(({ at, ok, refused, detail, tookMs }, index) => (
          <li key={index} className="flex gap-3 px-3 py-1.5">
            <span className="whitespace-nowrap text-muted tabular-nums">{formatTime(at)}</span>
            <span className={`flex-1 wrap-anywhere ${ok && !refused ? '' : 'text-danger'}`}>
              {detail}
            </span>
            <span className="whitespace-nowrap text-muted tabular-nums">
              {formatDuration(tookMs)}
            </span>
          </li>
        ))}
      </ol>
    </Dialog>
  );
}
