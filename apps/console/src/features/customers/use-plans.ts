import type { PlansTable } from '@spillway/contracts';
import type { UseQueryResult } from '@tanstack/react-query';
import { useApi } from '../../data/queries';
import { useCan } from '../../data/session';

/** The role billing may not read it, and gets none. */
export const usePlans = (): UseQueryResult<PlansTable> =>
  useApi('/plans', undefined, { topics: ['policies'], enabled: useCan('viewer') });
