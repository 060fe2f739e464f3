import { WifiOff } from 'lucide-react';
import { useRouter } from 'next/navigation';
import { createContext, use, useEffect, useState, type ReactNode } from 'react';
import { useLive } from '../../data/live';
import { Postpone } from '../../ui/link';
import { Ago } from '../../ui/time';

const IsPagePostponed = createContext(false);

/** While the server is lost, a link keeps this page up, and opens its own once the server is back. */
export function PostponedNavigation({ children }: { children: ReactNode }): ReactNode {
  const router = useRouter();
  const { lostAtMs } = useLive();
  const [wanted, setWanted] = useState<{ href: string; lostAtMs: number }>();
  const isLost = lostAtMs !== undefined;
  const isDue = wanted !== undefined && wanted.lostAtMs !== lostAtMs;
  useEffect(() => {
    if (isDue) router.push(wanted.href);
  }, [isDue, wanted, router]);
  return (
    <Postpone value={isLost ? (href) => setWanted({ href, lostAtMs }) : undefined}>
      <IsPagePostponed value={wanted !== undefined && !isDue}>{children}</IsPagePostponed>
    </Postpone>
  );
}

export function LostServerBanner(): ReactNode {
  const { lostAtMs } = useLive();
  const isPagePostponed = use(IsPagePostponed);
  if (lostAtMs === undefined) return null;
  return (
    <p
      role="alert"
      className="sticky top-0 z-20 flex items-center gap-2 border-b border-waited bg-surface px-4 py-2 text-warn lg:px-6"
    >
      <WifiOff aria-hidden className="size-4 shrink-0" />
      <span>
        Lost the server{' '}
        <span aria-live="off">
          <Ago time={lostAtMs} />
        </span>
        . What you see is from then.{' '}
        {isPagePostponed ? (
          <strong>The page that you asked for opens when it is back.</strong>
        ) : (
          'Reconnecting…'
        )}
      </span>
    </p>
  );
}
