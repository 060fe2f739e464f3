import type { CustomerView, KeyMatches, Page, PolicyView } from '@spillway/contracts';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { Building2, KeyRound, Plus, SlidersHorizontal, type LucideIcon } from 'lucide-react';
import { api } from '../../data/api';
import { useApi } from '../../data/queries';
import { customerHref, keyHref, policyHref } from '../../data/routes';
import { useCan } from '../../data/session';
import { useSettled } from '../../ui/fields';
import { plural } from '../../ui/format';
import { useDestinations, useRangeToKeep } from './destinations';

const MAX_OF_A_KIND = 6;

interface Result {
  href: string;
  icon: LucideIcon;
  label: string;
  /** The customer's, where the label is one's id. */
  name?: string;
  detail?: string;
}

/** What is typed may be a secret, so it stays out of URLs. */
function useSearch<Reply>(path: string, q: string, limit: number): UseQueryResult<Reply> {
  return useQuery({
    queryKey: [path, q],
    queryFn: ({ signal }) => api.post<Reply>(path, { body: { q, limit }, signal }),
    enabled: q !== '',
  });
}

/** What the palette offers: pages, then policies, customers and keys. */
export function useResults(typed: string): {
  results: Result[];
  waiting: boolean;
  error: Error | null;
} {
  const search = useSettled(typed, 120);
  const isViewer = useCan('viewer');
  const range = useRangeToKeep();
  const first = useApi<Page<PolicyView>>(
    '/policies',
    { limit: MAX_OF_A_KIND },
    { enabled: isViewer && !search },
  );
  const matches = useSearch<KeyMatches>('/usage/search', isViewer ? search : '', 2 * MAX_OF_A_KIND);
  const customers = useSearch<Page<CustomerView>>('/customers/search', search, MAX_OF_A_KIND);
  const asked = search ? [matches, customers] : [first];
  const policies = search ? matches.data?.policies : first.data?.items.map(({ name }) => name);
  const pages: Result[] = useDestinations().map((page) => ({ ...page, href: page.link }));
  if (useCan('operator')) pages.push({ label: 'New policy', href: '/policies/new/', icon: Plus });

  // Results for what was typed before must not be there for Enter to open.
  const waiting = search !== typed || asked.some(({ isLoading }) => isLoading);
  const found: Result[] = [
    ...(policies ?? []).slice(0, MAX_OF_A_KIND).map((name) => ({
      href: policyHref(name, range),
      icon: SlidersHorizontal,
      label: name,
      detail: 'Policy',
    })),
    ...(customers.data?.items ?? []).map(({ id, name, plan }) => ({
      href: customerHref(id, range),
      icon: Building2,
      label: id,
      name,
      detail: plan ? `Customer on ${plan}` : 'Customer',
    })),
    ...(matches.data?.items ?? []).map(({ policy, key, name, exhausted }) => ({
      href: keyHref(policy, key, range),
      icon: KeyRound,
      label: key,
      name,
      detail: exhausted > 0 ? `${policy} · exhausted ${plural(exhausted, 'time')}` : policy,
    })),
  ];
  const matchingPages = pages.filter(({ label }) =>
    label.toLowerCase().includes(typed.toLowerCase()),
  );
  return {
    results: [...matchingPages, ...(waiting ? [] : found)],
    waiting,
    error: asked.find(({ error }) => error)?.error ?? null,
  };
}
