import type { LiveTopic, Page } from '@spillway/contracts';
import {
  keepPreviousData,
  useInfiniteQuery,
  useMutation,
  useQuery,
  useQueryClient,
  type UseInfiniteQueryResult,
  type UseMutationOptions,
  type UseMutationResult,
  type UseQueryResult,
} from '@tanstack/react-query';
import { useRef } from 'react';
import { api, type Params } from './api';

export type Topic = LiveTopic | 'usage' | 'policies';

export type Refresh = {
  /** The server's announcements after which this is read again. */
  topics?: Topic[];
  /** While `usage` keeps being announced, the time between two reads. Default: 2 s. */
  everyMs?: number;
};

declare module '@tanstack/react-query' {
  interface Register {
    queryMeta: Refresh;
  }
}

interface ApiOptions extends Refresh {
  enabled?: boolean;
}

/** A GET. While other `params` load, the last reply stays up, so filters do not flash. */
export function useApi<Reply>(
  path: string,
  params?: Params,
  { enabled, ...meta }: ApiOptions = {},
): UseQueryResult<Reply> {
  return useQuery({
    queryKey: [path, params],
    queryFn: ({ signal }) => api.get<Reply>(path, { params, signal }),
    placeholderData: keepPreviousData,
    enabled,
    meta,
  });
}

export type PagedQuery<Item, Reply = Page<Item>> = UseInfiniteQueryResult<
  Reply & { items: Item[] }
>;

/** A list. `data` is its first page, with the `items` of all pages loaded so far. */
export function useApiPages<Item, Reply extends Page<Item> = Page<Item>>(
  path: string,
  params?: Params,
  { enabled, ...meta }: ApiOptions = {},
): PagedQuery<Item, Reply> {
  return useInfiniteQuery({
    queryKey: [path, params, 'pages'],
    queryFn: ({ signal, pageParam: cursor }) =>
      api.get<Reply>(path, { params: { limit: 50, ...params, cursor }, signal }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.nextCursor,
    select: joinPages<Item, Reply>,
    placeholderData: keepPreviousData,
    enabled,
    meta,
  });
}

function joinPages<Item, Reply extends Page<Item>>({ pages }: { pages: Reply[] }): Reply {
  return { ...pages[0]!, items: pages.flatMap(({ items }) => items) };
}

/** A mutation that is not started again while it runs. `isPending` comes a render too late for that. */
export function useSingleMutation<Reply, Input = void>(
  options: UseMutationOptions<Reply, Error, Input>,
): UseMutationResult<Reply, Error, Input> {
  const isRunning = useRef(false);
  const mutation = useMutation(options);
  return {
    ...mutation,
    mutate(...call: Parameters<typeof mutation.mutate>): void {
      if (isRunning.current) return;
      isRunning.current = true;
      const done = (): void => void (isRunning.current = false);
      mutation.mutateAsync(...call).then(done, done);
    },
  };
}

/** A call that changes something. Whatever its outcome, all that is on screen is read again. */
export function useAction<Reply, Input = void>(
  run: (input: Input) => Promise<Reply>,
  onDone?: (reply: Reply, input: Input) => void,
): UseMutationResult<Reply, Error, Input> {
  const client = useQueryClient();
  return useSingleMutation({
    mutationFn: run,
    onSuccess: (reply, input) => onDone?.(reply, input),
    onSettled: () =>
      void client.invalidateQueries({ predicate: ({ options }) => options.meta !== undefined }),
  });
}
