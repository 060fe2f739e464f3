'use client';

import { QueryClientProvider } from '@tanstack/react-query';
import { useEffect, useState, type ReactNode } from 'react';
import { createQueryClient } from '../../data/query-client';
import { ignoreSecondClicks } from '../../ui/double-click';

export function Providers({ children }: { children: ReactNode }): ReactNode {
  const [client] = useState(createQueryClient);
  useEffect(() => ignoreSecondClicks(), []);
  return <QueryClientProvider client={client}>{children}</QueryClientProvider>;
}
