import type { Problem } from '@spillway/contracts';
import type { LimiterStatus } from '../types/stats';
import { mistake, type RemoteSettings } from './settings';

/** After a failure, calls are decided without the server for this long, and do not wait for it. */
const REST_MS = 1000;

/** The statuses that blame the request, which no retry would fix. */
const MISTAKES = [400, 409, 413];

/** Posts to the server, and knows whether it answers. */
export class CheckClient {
  status: LimiterStatus;
  private restsUntilMs = -Infinity;
  private loggedCause: string | undefined;

  constructor(private readonly settings: RemoteSettings) {
    this.status = settings.url ? 'disconnected' : 'standalone';
  }

  get isResting(): boolean {
    return !this.settings.url || this.settings.nowMs() < this.restsUntilMs;
  }

  /** Resolves with undefined in an outage, and rejects for a mistake. */
  async post<Reply>(path: string, body: string, signal: AbortSignal): Promise<Reply | undefined> {
    const { url, token, fetch, logger } = this.settings;
    const headers = { 'content-type': 'application/json', authorization: `Bearer ${token}` };
    let status: number;
    let reply: unknown;
    try {
      const response = await fetch(url + path, { method: 'POST', headers, body, signal });
      ({ status } = response);
      reply =
        status === 204
          ? {}
          : await response.json().catch((error: unknown) => {
              if (response.ok) throw error;
            });
    } catch (error) {
      // Whoever aborts has said why.
      if (!signal.aborted) this.failed(String((error as Error).cause ?? error));
      return undefined;
    }
    if (status >= 300)
      return this.refused({ detail: `HTTP ${status}`, ...(reply as object), status });
    if (this.loggedCause) logger.info('the server answers again');
    this.status = 'connected';
    this.restsUntilMs = -Infinity;
    this.loggedCause = undefined;
    return reply as Reply;
  }

  async postInTime(path: string, body: string): Promise<boolean> {
    const { url, timeoutMs } = this.settings;
    return (
      url !== undefined &&
      (await this.post(path, body, AbortSignal.timeout(timeoutMs))) !== undefined
    );
  }

  private refused({ status, detail }: Pick<Problem, 'status' | 'detail'>): undefined {
    if (MISTAKES.includes(status)) throw mistake(detail);
    this.failed(detail, status === 401 || status === 403);
    return undefined;
  }

  failed(cause: string, isUnauthorised = false): void {
    const { logger, nowMs } = this.settings;
    this.status = isUnauthorised ? 'unauthorised' : 'disconnected';
    this.restsUntilMs = nowMs() + REST_MS;
    if (cause === this.loggedCause) return;
    this.loggedCause = cause;
    logger[isUnauthorised ? 'error' : 'warn'](
      `the server cannot be used (${cause}), so limits follow onOutage`,
    );
  }
}
