import type { KeyMatches, Page, PolicyView } from '@spillway/contracts';
import { useQuery } from '@tanstack/react-query';
import { Command } from 'cmdk';
import { KeyRound, Plus, Search, SlidersHorizontal, type LucideIcon } from 'lucide-react';
import { Dialog } from 'radix-ui';
import { useEffect, useEffectEvent, useState, type ReactNode } from 'react';
import { api } from '../../data/api';
import { useApi } from '../../data/queries';
import { keyHref, policyHref } from '../../data/routes';
import { useCan } from '../../data/session';
import { Modal } from '../../ui/dialog';
import { useSettled } from '../../ui/fields';
import { plural } from '../../ui/format';
import { useNavigate } from '../../ui/link';
import { ShortKey } from '../../ui/short-key';
import { useDestinations, useRangeToKeep } from './destinations';

/** Ctrl+K or ⌘K, and "/" outside a field. */
export function usePaletteShortcut(open: () => void): void {
  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    const typing = (event.target as Element).matches('input, textarea, select');
    const withModifier = event.ctrlKey || event.metaKey;
    if (withModifier ? event.key !== 'k' : event.key !== '/' || typing) return;
    if (document.querySelector('[role=dialog]')) return;
    event.preventDefault();
    open();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => onKeyDown(event);
    window.addEventListener('keydown', listener);
    return () => window.removeEventListener('keydown', listener);
  }, []);
}

const MOST_POLICIES = 6;

interface Result {
  href: string;
  icon: LucideIcon;
  label: string;
  detail?: string;
}

function useResults(typed: string): { results: Result[]; waiting: boolean; error: Error | null } {
  const search = useSettled(typed, 120);
  const first = useApi<Page<PolicyView>>(
    '/policies',
    { limit: MOST_POLICIES },
    { enabled: !search },
  );
  // What is typed may be a secret, so it stays out of URLs.
  const matches = useQuery({
    queryKey: ['/usage/search', search],
    queryFn: ({ signal }) =>
      api.post<KeyMatches>('/usage/search', { body: { q: search, limit: 12 }, signal }),
    enabled: !!search,
  });
  const { isPending, error } = search ? matches : first;
  const policies = search ? matches.data?.policies : first.data?.items.map(({ name }) => name);
  const range = useRangeToKeep();
  const pages: Result[] = useDestinations().map((page) => ({ ...page, href: page.link }));
  if (useCan('operator')) pages.push({ label: 'New policy', href: '/policies/new/', icon: Plus });

  // Results for what was typed before must not be there for Enter to open.
  const waiting = search !== typed || isPending;
  const found: Result[] = [
    ...(policies ?? []).slice(0, MOST_POLICIES).map((name) => ({
      href: policyHref(name, range),
      icon: SlidersHorizontal,
      label: name,
      detail: 'Policy',
    })),
    ...(matches.data?.items ?? []).map(({ policy, key, exhausted }) => ({
      href: keyHref(policy, key, range),
      icon: KeyRound,
      label: key,
      detail: exhausted > 0 ? `${policy} · exhausted ${plural(exhausted, 'time')}` : policy,
    })),
  ];
  const matchingPages = pages.filter(({ label }) =>
    label.toLowerCase().includes(typed.toLowerCase()),
  );
  return {
    results: [...matchingPages, ...(waiting ? [] : found)],
    waiting,
    error,
  };
}

export function CommandPalette({ onClose }: { onClose(): void }): ReactNode {
  const navigate = useNavigate();
  const [typed, setTyped] = useState('');
  const [chosen, setChosen] = useState('');
  const { results, waiting, error } = useResults(typed.trim());
  const selected = results.find(({ href }) => href === chosen) ?? results[0];
  const nothing = waiting ? 'Searching…' : 'No page, policy or recently seen key matches.';

  return (
    <Modal onClose={onClose} className="max-w-xl overflow-hidden">
      <Dialog.Title className="sr-only">Search</Dialog.Title>
      <Command
        label="Find a policy, a key or a page"
        loop
        shouldFilter={false}
        vimBindings={false}
        value={selected?.href ?? ''}
        onValueChange={setChosen}
      >
        <div className="flex items-center gap-2.5 border-b px-4">
          <Search aria-hidden className="size-4 text-muted" />
          <Command.Input
            value={typed}
            onValueChange={setTyped}
            placeholder="Find a policy, a key or a page"
            className="h-12 flex-1 text-base outline-none placeholder:text-muted"
          />
        </div>
        <Command.List hidden={results.length === 0} className="max-h-[60vh] overflow-y-auto p-1.5">
          {results.map(({ href, icon: Icon, label, detail }) => (
            <Command.Item
              key={href}
              value={href}
              className="flex h-9 cursor-pointer items-center gap-2.5 rounded-md px-2.5 aria-selected:bg-sunken"
              onSelect={() => {
                onClose();
                navigate(href);
              }}
            >
              <Icon aria-hidden className="size-4 shrink-0 text-muted" />
              <span className="flex-1 truncate">
                <ShortKey value={label} />
              </span>
              <span className="max-w-2/5 truncate text-xs text-muted">{detail}</span>
            </Command.Item>
          ))}
        </Command.List>
        {(error || results.length === 0) && (
          <p role="status" className="px-4 py-5 text-center text-muted">
            {error?.message ?? nothing}
          </p>
        )}
      </Command>
    </Modal>
  );
}
