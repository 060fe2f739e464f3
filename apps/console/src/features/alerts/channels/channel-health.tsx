import { plural, type Channel, type ChannelHealth } from '@spillway/contracts';
import {
  CircleCheck,
  CircleDashed,
  CirclePause,
  CircleX,
  Power,
  RotateCw,
  TriangleAlert,
  type LucideIcon,
} from 'lucide-react';
import type { ReactNode } from 'react';
import { withParams } from '../../../data/api';
import { Badge, type Tone } from '../../../ui/badge';
import { formatTime } from '../../../ui/format';
import { Link } from '../../../ui/link';
import { Notice } from '../../../ui/notice';
import { useChannels } from '../queries';

const LOOKS: Record<ChannelHealth, { label: string; tone: Tone; icon: LucideIcon }> = {
  untried: { label: 'Not tried yet', tone: 'neutral', icon: CircleDashed },
  ok: { label: 'Delivered', tone: 'good', icon: CircleCheck },
  partial: { label: 'Partly delivered', tone: 'warn', icon: TriangleAlert },
  retrying: { label: 'Retrying', tone: 'warn', icon: RotateCw },
  paused: { label: 'Paused', tone: 'warn', icon: CirclePause },
  failed: { label: 'Failed', tone: 'danger', icon: CircleX },
  off: { label: 'Turned off', tone: 'danger', icon: Power },
};

export function HealthBadge({ health }: { health: ChannelHealth }): ReactNode {
  const { label, ...look } = LOOKS[health];
  return <Badge {...look}>{label}</Badge>;
}

function troubleOf({ health, pausedUntil, retrying, lastAttempt }: Channel): string | undefined {
  const answer = lastAttempt?.ok === false ? ` (${lastAttempt.detail})` : '';
  switch (health) {
    case 'off':
      return `is off until it is edited or passes a test${answer}`;
    case 'paused':
      return `asked for a pause until ${formatTime(pausedUntil!)}${answer}`;
    case 'retrying':
      return `has ${plural(retrying, 'message')} to retry${answer}`;
    case 'failed':
      return `did not get its last message${answer}`;
    case 'partial':
      return `missed a recipient (${lastAttempt!.detail})`;
    default:
      return undefined;
  }
}

/** Every channel that may not hear of an alert, and why. */
export function ChannelTroubles({ className }: { className?: string }): ReactNode {
  const troubled = (useChannels().data?.items ?? []).filter(troubleOf);
  if (troubled.length === 0) return null;
  return (
    <div className={className}>
      <Notice
        tone="warn"
        title={`Messages to ${plural(troubled.length, 'channel')} are not getting through`}
      >
        <ul aria-label="Channels in trouble">
          {troubled.map((channel) => (
            <li key={channel.id}>
              <Link
                className="link"
                href={withParams('/alerts/', { tab: 'deliveries', channel: channel.id })}
              >
                {channel.name}
              </Link>{' '}
              {troubleOf(channel)}.
            </li>
          ))}
        </ul>
      </Notice>
    </div>
  );
}
