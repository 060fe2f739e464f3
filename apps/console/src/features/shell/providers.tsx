'use client';

import { QueryClientProvider } from '@tanstack/react-query';
import { useEffect, useState, type ReactNode } from 'react';
import { createQueryClient } from '../../data/query-client';
import { useSessionQuery } from '../../data/session';
import { ignoreSecondClicks } from '../../ui/double-click';
import { Environment } from '../../ui/environment';

function EnvironmentOfServer({ children }: { children: ReactNode }): ReactNode {
  return (
    <Environment value={useSessionQuery().data?.environment ?? undefined}>{children}</Environment>
  );
}

export function Providers({ children }: { children: ReactNode }): ReactNode {
  const [client] = useState(createQueryClient);
  useEffect(() => ignoreSecondClicks(), []);
  return (
    <QueryClientProvider client={client}>
      <EnvironmentOfServer>{children}</EnvironmentOfServer>
    </QueryClientProvider>
  );
}
