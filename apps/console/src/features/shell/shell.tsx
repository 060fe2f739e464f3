'use client';

import { Suspense, type ReactNode } from 'react';
import { DialogHost } from '../../ui/dialog-host';
import { Loading } from '../../ui/states';
import { ToastHost } from '../../ui/toasts';
import { SessionGate } from '../session/session-gate';
import { LostServerBanner, PostponedNavigation } from './lost-server';
import { Sidebar } from './sidebar';
import { WithinRole } from './within-role';

export function Shell({ children }: { children: ReactNode }): ReactNode {
  return (
    <SessionGate>
      <PostponedNavigation>
        <ToastHost>
          <DialogHost>
            <div className="min-h-dvh lg:flex">
              <a href="#main" className="popup fixed -top-20 left-2 px-3 py-2 focus:top-2">
                Skip to content
              </a>
              <Sidebar />
              <main id="main" tabIndex={-1} className="min-w-0 flex-1 outline-none">
                <LostServerBanner />
                <Suspense fallback={<Loading />}>
                  <WithinRole>{children}</WithinRole>
                </Suspense>
              </main>
            </div>
          </DialogHost>
        </ToastHost>
      </PostponedNavigation>
    </SessionGate>
  );
}
