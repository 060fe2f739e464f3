import type { InstanceSummary, Rollout } from '@spillway/contracts';
import { useQuery } from '@tanstack/react-query';
import { CircleCheck, CircleDashed, Clock } from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { policyPath } from '../../data/routes';
import { formatCount, formatList, plural } from '../../ui/format';

const MAX_NAMED = 3;

function names(instances: InstanceSummary[], total: number): string {
  const named = instances
    .slice(0, MAX_NAMED)
    .map(({ service, host, pid }) => `${service} on ${host} (pid ${pid})`);
  return formatList(total > named.length ? [...named, `${total - named.length} more`] : named);
}

interface RolloutStatusProps {
  policy: string;
  /** From the reply to a change. It is shown until there is something newer. */
  initial?: Rollout;
}

/** "Live on 11 of 12 instances", naming those that lag, until they have caught up. */
export function RolloutStatus({ policy, initial }: RolloutStatusProps): ReactNode {
  const path = policyPath(policy, '/rollout');
  const { data: rollout } = useQuery({
    queryKey: [path, initial],
    queryFn: ({ signal }) => api.get<Rollout>(path, { signal }),
    initialData: initial,
    refetchInterval: ({ state }) => (state.data?.stragglers.length ? 1000 : false),
    meta: { topics: ['policies', 'instances'] },
  });
  if (!rollout) return null;

  const { applied, total, stragglers, lost } = rollout;
  const lagging = applied < total;
  const [Icon, colour] = lagging
    ? [Clock, 'text-warn']
    : total > 0
      ? [CircleCheck, 'text-good']
      : [CircleDashed, 'text-muted'];
  return (
    <span className="flex items-start gap-1.5 text-muted">
      <Icon aria-hidden className={`mt-0.75 size-3.5 shrink-0 ${colour}`} />
      <span>
        {total === 0
          ? 'Live on the server. No connected SDK uses it.'
          : `Live on ${formatCount(applied)} of ${plural(total, 'instance')}.`}
        {lagging && ` Waiting for ${names(stragglers, total - applied)}.`}
        {lost.length > 0 && ` Out of reach: ${names(lost, lost.length)}.`}
      </span>
    </span>
  );
}
