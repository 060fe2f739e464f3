import type { ChangeReply } from '@spillway/contracts';
import { keepPreviousData, useQuery, type UseQueryResult } from '@tanstack/react-query';
import { api, hasStatus, type RequestOptions } from '../../data/api';
import { useSettled } from '../../ui/fields';

export interface Previewed<Reply> {
  preview: UseQueryResult<Reply>;
  /** Whether the preview is in. */
  ready: boolean;
  /** Makes the change, only if it still does exactly what the preview showed. */
  commit(reason: string): Promise<Reply>;
}

interface Call extends RequestOptions {
  /** Unset: `post`. */
  method?: 'put' | 'patch' | 'delete';
}

const TYPING_PAUSE_MS = 150;

/** A call that has a dry run first. `identity` must change whenever the body does. */
export function usePreview<Reply extends ChangeReply & { fingerprint?: string | null }>(
  path: string,
  request: Call | undefined,
  identity?: unknown,
  keepsLast = false,
): Previewed<Reply> {
  const send = api[request?.method ?? 'post'];
  const preview = useQuery({
    queryKey: [path, 'preview', request?.params, identity],
    queryFn: ({ signal }) =>
      send<Reply>(path, {
        ...request,
        basedOn: undefined,
        params: { ...request?.params, dryRun: true },
        signal,
      }),
    enabled: request !== undefined,
    gcTime: 0,
    placeholderData: keepsLast && request ? keepPreviousData : undefined,
  });
  return {
    preview,
    ready: preview.isSuccess && !preview.isFetching,
    commit: (reason) =>
      send<Reply>(path, {
        ...request,
        params: { ...request?.params, reason },
        basedOn: preview.data!.fingerprint ?? request?.basedOn,
      }).catch((error: unknown) => {
        if (!hasStatus(error, 412) || !preview.data!.fingerprint) throw error;
        void preview.refetch();
        throw new Error('Something else changed meanwhile. Check the new preview, and try again.');
      }),
  };
}

/** The same for a JSON body that is being typed. `body` is undefined while that is not valid. */
export function useLivePreview<Reply extends ChangeReply & { fingerprint?: string | null }>(
  path: string,
  body: object | undefined,
  call?: Call,
): Previewed<Reply> {
  const typed = JSON.stringify(body) as string | undefined;
  const settled = useSettled(typed, TYPING_PAUSE_MS);
  const settledPath = useSettled(path, TYPING_PAUSE_MS);
  const request = settled && typed ? { ...call, body: JSON.parse(settled) as unknown } : undefined;
  const previewed = usePreview<Reply>(settledPath, request, request && settled, true);
  return { ...previewed, ready: previewed.ready && settled === typed && settledPath === path };
}
