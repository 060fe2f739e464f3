import { MutationCache, QueryCache, QueryClient } from '@tanstack/react-query';
import { hasStatus, isOutage } from './api';

export const SESSION_KEY = ['/session'];
export const OUTAGE_RETRY_MS = 2000;

export function createQueryClient(): QueryClient {
  const onError = (error: Error): void => {
    if (hasStatus(error, 401)) void client.invalidateQueries({ queryKey: SESSION_KEY });
  };
  const client = new QueryClient({
    queryCache: new QueryCache({ onError }),
    mutationCache: new MutationCache({ onError }),
    defaultOptions: {
      // The live stream says when to read again. The browser's idea of "offline" says nothing
      // about a server on this machine.
      queries: {
        retry: false,
        // The error shows at once, and goes by itself, also where no stream is open to say so.
        refetchInterval: ({ state }) => isOutage(state.error) && OUTAGE_RETRY_MS,
        // Whatever already shows it keeps it current.
        refetchOnMount: (query) => query.getObserversCount() <= 1,
        refetchOnWindowFocus: false,
        refetchOnReconnect: false,
        networkMode: 'always',
        gcTime: 60_000,
      },
      mutations: { networkMode: 'always', gcTime: 0 },
    },
  });
  return client;
}
