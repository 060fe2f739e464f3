import { roleIncludes, type NeededRole } from '@spillway/contracts';
import {
  Activity,
  Bell,
  Building2,
  Layers,
  Plug,
  ReceiptText,
  ScrollText,
  Server,
  SlidersHorizontal,
  Users,
  type LucideIcon,
} from 'lucide-react';
import { usePathname } from 'next/navigation';
import { withParams, type Params } from '../../data/api';
import { useRange } from '../../data/range';
import { useUser } from '../../data/session';

export interface Destination {
  label: string;
  href: string;
  icon: LucideIcon;
  /** Other pages that belong under it. */
  covers?: string[];
  /** It shows a range of time, and so do the pages that it covers. */
  hasRange?: boolean;
  /** Unset: `viewer`. */
  needs?: NeededRole;
}

const DESTINATIONS: Destination[] = [
  { label: 'Overview', href: '/', icon: Activity, hasRange: true },
  {
    label: 'Policies',
    href: '/policies/',
    icon: SlidersHorizontal,
    covers: ['/policies/new/', '/policy/', '/key/'],
    hasRange: true,
  },
  {
    label: 'Customers',
    href: '/customers/',
    icon: Building2,
    covers: ['/customer/'],
    hasRange: true,
    needs: ['viewer', 'billing'],
  },
  { label: 'Plans', href: '/plans/', icon: Layers },
  { label: 'Statements', href: '/statements/', icon: ReceiptText, needs: ['viewer', 'billing'] },
  { label: 'Alerts', href: '/alerts/', icon: Bell },
  { label: 'Instances', href: '/instances/', icon: Server },
  { label: 'History', href: '/audit/', icon: ScrollText },
  { label: 'Users and tokens', href: '/access/', icon: Users, needs: 'admin' },
  { label: 'Connect a service', href: '/connect/', icon: Plug },
];

export const isUnder = ({ href, covers }: Destination, pathname: string): boolean =>
  href === pathname || (covers?.includes(pathname) ?? false);

/** The range to take along to another page. The history's `from` and `to` are not one. */
export function useRangeToKeep(): Params {
  const pathname = usePathname();
  const { params } = useRange();
  return DESTINATIONS.some((each) => each.hasRange && isUnder(each, pathname)) ? params : {};
}

export function useDestinations(): (Destination & { link: string })[] {
  const range = useRangeToKeep();
  const { role } = useUser();
  return DESTINATIONS.filter(({ needs = 'viewer' }) => roleIncludes(role, needs)).map((each) => ({
    ...each,
    link: withParams(each.href, each.hasRange ? range : {}),
  }));
}
