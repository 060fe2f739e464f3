import type { FieldError, Problem } from '@spillway/contracts';

export type Params = Record<string, string | number | boolean | undefined>;

/** A refusal by the server, or with status 0, no answer from it. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly fields: FieldError[] = [],
    /** After a conflict, the thing as it is now. */
    readonly current?: unknown,
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof ApiError && error.status === status;

/** The server, or its database, is away: the same call may work in a moment. */
export const isOutage = (error: unknown): boolean =>
  [0, 502, 503, 504].some((status) => hasStatus(error, status));

/** Parameters that are undefined or empty are left out. */
export function withParams(path: string, params: Params = {}): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value !== undefined && value !== '') query.set(name, String(value));
  }
  return query.size > 0 ? `${path}?${query}` : path;
}

export const apiUrl = (path: string, params?: Params): string =>
  withParams(`/api/v1${path}`, params);

export interface RequestOptions {
  params?: Params;
  /** Sent as JSON; a Blob is sent as it is, under its own type. */
  body?: unknown;
  /**
   * What the person was looking at: a version, a preview's fingerprint, or `null` for "it did not
   * exist". If that no longer holds, the server answers 412.
   */
  basedOn?: number | string | null;
  /** A status that is an answer here, not a refusal. */
  alsoAnswers?: number;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

const UNREACHABLE = 'The server cannot be reached.';

const unreachable =
  (signal: AbortSignal | undefined) =>
  (error: unknown): never => {
    throw signal?.aborted ? error : new ApiError(0, UNREACHABLE);
  };

export async function send(
  method: string,
  path: string,
  { params, body, basedOn, signal, ...options }: RequestOptions = {},
): Promise<Response> {
  const headers = new Headers(options.headers);
  const asJson = body !== undefined && !(body instanceof Blob);
  if (asJson) headers.set('content-type', 'application/json');
  if (basedOn === null) headers.set('if-none-match', '*');
  else if (basedOn !== undefined) headers.set('if-match', `"${basedOn}"`);

  const response = await fetch(apiUrl(path, params), {
    method,
    headers,
    signal,
    body: asJson ? JSON.stringify(body) : (body as Blob | undefined),
  }).catch(unreachable(signal));
  if (response.ok || response.status === options.alsoAnswers) return response;

  // A proxy in front of the server answers with something other than a problem document.
  const problem = (await response.json().catch(() => ({}))) as Partial<Problem>;
  const detail = problem.detail ?? `${UNREACHABLE} (HTTP ${response.status})`;
  throw new ApiError(response.status, detail, problem.errors, problem.current);
}

const call =
  (method: string) =>
  async <Reply = void>(path: string, options?: RequestOptions): Promise<Reply> => {
    const response = await send(method, path, options);
    const text = await response.text().catch(unreachable(options?.signal));
    return (text === '' ? undefined : JSON.parse(text)) as Reply;
  };

/** Paths are under /api/v1. */
export const api = {
  get: call('GET'),
  post: call('POST'),
  put: call('PUT'),
  patch: call('PATCH'),
  delete: call('DELETE'),
};
