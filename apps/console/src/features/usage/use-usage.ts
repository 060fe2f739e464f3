import {
  MAX_PAGE_SIZE,
  type AuditEntry,
  type Page,
  type Usage,
  type UsageSources,
} from '@spillway/contracts';
import { keepPreviousData, useQuery, type UseQueryResult } from '@tanstack/react-query';
import { api, type Params } from '../../data/api';
import { useApi } from '../../data/queries';
import { useRange } from '../../data/range';
import { customerPath, policyPath } from '../../data/routes';
import type { Marker } from '../../ui/charts/plot-options';
import { actionInWords, changeInBrief, LIMIT_SUBJECTS, subjectOf } from '../changes/change-wording';
import { changesCustomersLimits } from '../changes/key-history';

const STEPS = 120;
/** A customer's history cannot be asked for by time, so this many of the latest are read. */
const CUSTOMER_CHANGES = 100;

/** Of the whole fleet, of a policy, or of one of its keys, over the page's range. */
export function useUsage(policy?: string, key?: string, sinceMs?: number): UseQueryResult<Usage> {
  const { params, refresh } = useRange();
  const path = policy ? policyPath(policy, '/usage') : '/usage';
  return useApi<Usage>(path, { ...params, key, since: sinceMs, points: STEPS }, refresh);
}

/** Who made the calls, and how they were decided: of one policy, or of them all. */
export function useSources(policy?: string): UseQueryResult<UsageSources> {
  const { params, refresh } = useRange();
  const path = policy ? policyPath(policy, '/usage/sources') : '/usage/sources';
  return useApi<UsageSources>(path, params, { ...refresh, everyMs: refresh.everyMs * 3 });
}

/**
 * The changes to mark on a chart: the latest of each half step. A key's include its policy's and,
 * if it is a customer's id, those to the customer's plan.
 */
export function useChangeMarkers(policy?: string, key?: string, isCustomer = false): Marker[] {
  const { params, spanMs } = useRange();
  const { data } = useQuery({
    queryKey: ['markers', policy, key, isCustomer, params],
    queryFn: async ({ signal }) => {
      const range = {
        // Twice the span, since this clock is not the server's.
        from: params.from ?? new Date(Date.now() - 2 * spanMs).toISOString(),
        to: params.to,
        stepMs: Math.max(1000, Math.ceil(spanMs / STEPS / 2)),
        limit: MAX_PAGE_SIZE,
      };
      const filters = key === undefined ? [{}] : [{ key }, { subjectType: 'policy' }];
      const pages = await Promise.all(
        filters.map((filter) =>
          api.get<Page<AuditEntry>>('/audit', {
            params: { policy, subjectType: LIMIT_SUBJECTS, ...range, ...filter },
            signal,
          }),
        ),
      );
      const ofCustomer = isCustomer && key ? await readCustomerChanges(key, range, signal) : [];
      // A policy's deletion is among a key's changes too.
      const byId = new Map(pages.flatMap(({ items }) => items).map((entry) => [entry.id, entry]));
      return [...byId.values(), ...ofCustomer].map(markerOf);
    },
    placeholderData: keepPreviousData,
    meta: { topics: ['audit'] },
  });
  return data ?? [];
}

async function readCustomerChanges(
  id: string,
  { from, to }: Params,
  signal: AbortSignal,
): Promise<AuditEntry[]> {
  const { items } = await api.get<Page<AuditEntry>>(customerPath(id, '/history'), {
    params: { limit: CUSTOMER_CHANGES },
    signal,
  });
  const isInRange = ({ at }: AuditEntry): boolean =>
    new Date(at) >= new Date(String(from)) &&
    (to === undefined || new Date(at) <= new Date(String(to)));
  return items.filter(changesCustomersLimits).filter(isInRange);
}

function markerOf(entry: AuditEntry): Marker {
  const action = `${entry.actor.name} ${actionInWords(entry)} ${subjectOf(entry)}`;
  return {
    atMs: Date.parse(entry.at),
    label: [action, changeInBrief(entry)].filter(Boolean).join(': '),
  };
}
