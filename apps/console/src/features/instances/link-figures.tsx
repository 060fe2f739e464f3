import { formatCount, type Instance, type LinkStats } from '@spillway/contracts';
import { Ban, CircleCheck, Hourglass, Unplug } from 'lucide-react';
import type { ReactNode } from 'react';
import { Badge } from '../../ui/badge';
import type { Column } from '../../ui/data-table';
import { formatDuration, formatShare } from '../../ui/format';
import { useClock } from '../../ui/time';

const NOT_MEASURED = '–';

export const inProcess = ({ inProcessShare }: LinkStats): string =>
  inProcessShare === null ? NOT_MEASURED : formatShare(inProcessShare);

export const roundTrip = (roundTripMs: number | null): string =>
  roundTripMs === null ? NOT_MEASURED : formatDuration(roundTripMs);

/** A refused instance reports nothing, so its counts are unknown, and not 0. */
export function linkColumns<Row extends { stats: LinkStats }>(
  isRefused: (row: Row) => boolean,
): Column<Row>[] {
  return [
    {
      header: 'Decisions',
      numeric: true,
      hideBelow: 'sm',
      cell: (row) => (isRefused(row) ? NOT_MEASURED : formatCount(row.stats.decisions)),
    },
    { header: 'In process', numeric: true, hideBelow: 'sm', cell: ({ stats }) => inProcess(stats) },
    {
      header: 'Round trip',
      numeric: true,
      hideBelow: 'md',
      cell: ({ stats }) => roundTrip(stats.roundTripP50Ms),
    },
    {
      header: 'In outage',
      numeric: true,
      hideBelow: 'md',
      cell: (row) => (
        <span
          className={
            isRefused(row) || row.stats.outageDecisions > 0
              ? 'font-medium text-danger'
              : 'text-muted'
          }
        >
          {isRefused(row) ? 'All' : formatCount(row.stats.outageDecisions)}
        </span>
      ),
    },
  ];
}

export function InstanceStatus({
  instance: { status, behindSince },
}: {
  instance: Instance;
}): ReactNode {
  if (status === 'refused')
    return (
      <Badge tone="danger" icon={Ban}>
        Refused
      </Badge>
    );
  if (status === 'lost')
    return (
      <Badge tone="danger" icon={Unplug}>
        Lost
      </Badge>
    );
  if (behindSince === null)
    return (
      <Badge tone="good" icon={CircleCheck}>
        In sync
      </Badge>
    );
  return <BehindBadge sinceMs={Date.parse(behindSince)} />;
}

function BehindBadge({ sinceMs }: { sinceMs: number }): ReactNode {
  const behind = useClock((nowMs) =>
    formatDuration(Math.max(1, Math.round((nowMs - sinceMs) / 1000)) * 1000),
  );
  return (
    <Badge tone="warn" icon={Hourglass}>
      {behind} behind
    </Badge>
  );
}
