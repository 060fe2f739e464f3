import { Lock } from 'lucide-react';
import { usePathname, useRouter } from 'next/navigation';
import { useEffect, type ReactNode } from 'react';
import { useCan } from '../../data/session';
import { LinkButton } from '../../ui/button';
import { Page } from '../../ui/page';
import { EmptyState, Loading } from '../../ui/states';
import { isUnder, useDestinations } from './destinations';

/** Keeps the role billing, which is no viewer, from pages whose every call would be refused. */
export function WithinRole({ children }: { children: ReactNode }): ReactNode {
  const router = useRouter();
  const pathname = usePathname();
  const destinations = useDestinations();
  const mayOpen = useCan('viewer') || destinations.some((each) => isUnder(each, pathname));
  const home = destinations[0]!;
  const goesHome = !mayOpen && pathname === '/';
  useEffect(() => void (goesHome && router.replace(home.href)), [goesHome, home.href, router]);

  if (mayOpen) return children;
  if (goesHome) return <Loading />;
  return (
    <Page title="Not for your role">
      <EmptyState
        icon={Lock}
        title="Your role does not open this page"
        action={<LinkButton href={home.href}>{home.label}</LinkButton>}
      >
        An admin can give you another.
      </EmptyState>
    </Page>
  );
}
