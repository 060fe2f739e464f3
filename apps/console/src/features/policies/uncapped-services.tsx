import type { Declaration, Page, Policy } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { useApi } from '../../data/queries';
import { policyPath } from '../../data/routes';
import { Notice } from '../../ui/notice';

interface UncappedServicesProps {
  /** As it is saved, or is about to be. */
  policy: Policy;
  saved: Policy;
}

/** Only code that declares `maxConcurrent` releases its calls, so the cap cannot hold for any other. */
export function UncappedServices({ policy, saved }: UncappedServicesProps): ReactNode {
  const isCapped = policy.maxConcurrent !== undefined && policy.mode !== 'off';
  const declarations = useApi<Page<Declaration>>(
    policyPath(saved.name, '/declarations'),
    undefined,
    {
      topics: ['instances', 'policies'],
      enabled: isCapped,
    },
  ).data?.items;
  const uncapped = declarations?.filter(({ differences }) => {
    const difference = differences.find(({ field }) => field === 'maxConcurrent');
    return (difference ? difference.code : saved.maxConcurrent) === undefined;
  });
  if (!isCapped || !uncapped?.length) return null;
  const services = [...new Set(uncapped.map(({ service }) => service))].join(', ');
  return (
    <Notice tone="warn" title={`The cap on calls at once does not hold in ${services}`}>
      It holds only where the code declares maxConcurrent and releases each call. Any number will do
      there, since the one set here applies.
    </Notice>
  );
}
