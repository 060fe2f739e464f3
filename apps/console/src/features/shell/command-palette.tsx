import { Command } from 'cmdk';
import { Search } from 'lucide-react';
import { Dialog } from 'radix-ui';
import { useEffect, useEffectEvent, useState, type ReactNode } from 'react';
import { Modal } from '../../ui/dialog';
import { useNavigate } from '../../ui/link';
import { NameAndId } from '../customers/customer-link';
import { useResults } from './use-results';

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

export function CommandPalette({ onClose }: { onClose(): void }): ReactNode {
  const navigate = useNavigate();
  const [typed, setTyped] = useState('');
  const [chosen, setChosen] = useState('');
  const { results, waiting, error } = useResults(typed.trim());
  const selected = results.find(({ href }) => href === chosen) ?? results[0];
  const nothing = waiting
    ? 'Searching…'
    : 'No page, policy, customer or recently seen key matches.';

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
          {results.map(({ href, icon: Icon, label, name, detail }) => (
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
                <NameAndId id={label} name={name} />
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
