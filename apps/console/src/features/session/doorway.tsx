import type { ReactNode } from 'react';
import { EnvironmentTag } from '../../ui/environment';
import { Logo } from '../../ui/logo';
import { usePageTitle } from '../../ui/page';

interface DoorwayProps {
  title: string;
  description?: ReactNode;
  children: ReactNode;
}

/** The frame of every page that is seen before signing in. */
export function Doorway({ title, description, children }: DoorwayProps): ReactNode {
  usePageTitle(title);
  return (
    <main className="mx-auto flex min-h-dvh max-w-sm flex-col items-center gap-6 px-4 pt-[14vh] pb-8">
      <div className="flex max-w-full items-center gap-3">
        <Logo />
        <EnvironmentTag />
      </div>
      <div className="flex w-full flex-col gap-4 rounded-xl border bg-surface p-6 shadow-xs">
        <div>
          <h1 className="text-base font-semibold">{title}</h1>
          {description && <p className="mt-1 text-muted wrap-anywhere">{description}</p>}
        </div>
        {children}
      </div>
    </main>
  );
}
