import {
  policyWarnings,
  type FleetHealth,
  type Policy,
  type Rollout,
  type Unit,
} from '@spillway/contracts';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { policyPath } from '../../data/routes';
import { Notice } from '../../ui/notice';
import { FaultList } from '../changes/change-preview';
import { behaviourInWords, policyInWords } from '../limits/wording';
import { UncappedServices } from '../policies/uncapped-services';
import { leaseAdvice } from './lease-advice';
import { LimitPreview } from './limit-preview';

interface DraftSummaryProps {
  policy: Policy;
  saved: Policy | undefined;
  /** As the server has seen it. */
  unit?: Unit;
}

/** What is typed, in words and as a drawing, with whatever is unwise about it. */
export function DraftSummary({ policy, saved, unit }: DraftSummaryProps): ReactNode {
  return (
    <div className="flex flex-col gap-3">
      <div>
        <p className="text-[0.9375rem] font-medium wrap-anywhere">
          {policyInWords({ ...policy, unit })}
        </p>
        <p className="mt-1 text-muted wrap-anywhere">{behaviourInWords(policy).join(' ')}</p>
      </div>
      <LimitPreview policy={policy} saved={saved} />
      <DraftWarnings policy={policy} saved={saved} />
      <FaultList tone="warn" title="Worth a look" faults={policyWarnings(policy)} />
    </div>
  );
}

const MAX_ADVICE = 3;

export function DraftWarnings({ policy, saved }: DraftSummaryProps): ReactNode {
  const fleet = useApi<FleetHealth>('/fleet', undefined, { topics: ['instances'] }).data;
  const users = useApi<Rollout>(policyPath(policy.name, '/rollout'), undefined, {
    topics: ['policies', 'instances'],
    enabled: saved !== undefined,
  }).data;
  const advice = leaseAdvice(policy, {
    instances: (saved ? users?.total : fleet?.connected) ?? 0,
    roundTripMs: fleet?.stats.roundTripP50Ms ?? null,
  });
  return (
    <>
      {policy.capacity === 0 && (
        <Notice tone="warn">
          Capacity 0 rejects every call on this limit
          {policy.mode !== 'enforce' && ', once it is enforced'}.
        </Notice>
      )}
      {saved && <UncappedServices policy={policy} saved={saved} />}
      {advice.slice(0, MAX_ADVICE).map(({ tone, message }) => (
        <Notice key={message} tone={tone}>
          {message}
        </Notice>
      ))}
    </>
  );
}
