import NextLink from 'next/link';
import { useRouter } from 'next/navigation';
import { createContext, use, useState, type ComponentProps, type ReactNode } from 'react';

/**
 * Set while the server is out of reach, to keep an address for later. A page that Next fails to
 * fetch is left to the browser, whose error page would replace the console.
 */
export const Postpone = createContext<((href: string) => void) | undefined>(undefined);

/** Goes to a page, as a `Link` does. */
export function useNavigate(): (href: string) => void {
  const router = useRouter();
  return use(Postpone) ?? ((href) => router.push(href));
}

/** Fetches its page once it is pointed at. Next's default, once it is in view, delays the data. */
export function Link(props: ComponentProps<'a'> & { href: string }): ReactNode {
  const [wanted, setWanted] = useState(false);
  const postpone = use(Postpone);
  return (
    <NextLink
      prefetch={wanted && !postpone ? null : false}
      onPointerEnter={() => setWanted(true)}
      onNavigate={(event) => {
        if (!postpone) return;
        event.preventDefault();
        postpone(props.href);
      }}
      {...props}
    />
  );
}
