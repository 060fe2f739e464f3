import clsx from 'clsx';
import { BookOpen, MenuIcon, Search, X } from 'lucide-react';
import { usePathname } from 'next/navigation';
import { useState, type ReactNode } from 'react';
import { Badge } from '../../ui/badge';
import { Button } from '../../ui/button';
import { EnvironmentTag } from '../../ui/environment';
import { formatCompact } from '../../ui/format';
import { Link } from '../../ui/link';
import { Logo } from '../../ui/logo';
import { firingIn, useAlertGroups } from '../alerts/queries';
import { AccountMenu } from '../session/account-menu';
import { CommandPalette, usePaletteShortcut } from './command-palette';
import { isUnder, useDestinations } from './destinations';

const ITEM =
  'flex h-8 items-center gap-2.5 rounded-md px-2 font-medium text-muted hover:bg-sunken hover:text-ink aria-[current]:bg-sunken aria-[current]:text-ink';

/** A column on wide screens; a bar that unfolds on narrow ones. */
export function Sidebar(): ReactNode {
  const pathname = usePathname();
  const destinations = useDestinations();
  const [unfolded, setUnfolded] = useState(false);
  const [searching, setSearching] = useState(false);
  usePaletteShortcut(() => setSearching(true));

  return (
    <header className="flex shrink-0 flex-col gap-3 border-b bg-surface p-2.5 lg:sticky lg:top-0 lg:h-dvh lg:w-52 lg:border-r lg:border-b-0 lg:pt-5">
      <div className="flex gap-x-3 gap-y-2 max-lg:flex-wrap lg:flex-col lg:gap-3">
        <Link href="/" className="flex h-8 items-center px-1.5">
          <Logo />
        </Link>
        <EnvironmentTag className="text-center max-lg:order-last max-lg:basis-full lg:-mt-1" />
        <button
          type="button"
          aria-keyshortcuts="Control+K Meta+K /"
          className="flex h-8 items-center gap-2 rounded-md border bg-canvas px-2 text-muted hover:border-line-strong max-lg:flex-1"
          onClick={() => setSearching(true)}
        >
          <Search aria-hidden className="size-3.5" />
          Search
          <kbd
            aria-hidden
            className="ml-auto rounded border px-1.5 font-sans text-xs max-lg:hidden"
          >
            /
          </kbd>
        </button>
        <Button
          icon={unfolded ? X : MenuIcon}
          aria-label="Menu"
          aria-expanded={unfolded}
          className="lg:hidden"
          onClick={() => setUnfolded(!unfolded)}
        />
      </div>
      <div className={clsx('flex flex-1 flex-col gap-2', !unfolded && 'max-lg:hidden')}>
        <nav aria-label="Main" className="flex flex-1 flex-col gap-0.5">
          {destinations.map((destination) => (
            <Link
              key={destination.href}
              href={destination.link}
              aria-current={isUnder(destination, pathname) ? 'page' : undefined}
              className={clsx(ITEM, destination.href === '/connect/' && 'mt-auto')}
              onClick={() => setUnfolded(false)}
            >
              <destination.icon aria-hidden className="size-4" />
              <span className="flex-1">{destination.label}</span>
              {destination.href === '/alerts/' && <FiringCount />}
            </Link>
          ))}
          <a href="/api/docs" className={ITEM}>
            <BookOpen aria-hidden className="size-4" />
            API reference
          </a>
        </nav>
        <div className="border-t pt-2">
          <AccountMenu />
        </div>
      </div>
      {searching && <CommandPalette onClose={() => setSearching(false)} />}
    </header>
  );
}

function FiringCount(): ReactNode {
  const firing = firingIn(useAlertGroups().data?.items ?? []);
  if (!firing) return null;
  return (
    <Badge tone="danger">
      {formatCompact(firing)}
      <span className="sr-only"> firing</span>
    </Badge>
  );
}
