import { STATUS_CODES } from 'node:http';
import { unescape } from 'node:querystring';
import { request } from 'undici';
import { routeTo, type ReceiverRoute } from './route';
import { resultOfError, type SendResult } from './sender';

const DEFAULT_PAUSE_MS = 5000;
const MAX_PAUSE_MS = 3_600_000;
const OVERLOADED = new Set([429, 502, 504]);
const MAX_REPLY_BYTES = 64 * 1024;

interface Post {
  url: string | URL;
  body: string;
  headers?: Record<string, string | undefined>;
  signal: AbortSignal;
  /** What a status outside 2xx means to this receiver. Unset: only 408, 429 and 5xx are retried. */
  judge?: (status: number) => SendResult['result'];
  /** The pause after a 429 that names none. */
  pauseMs?: number;
  /** Picks from a short refusal the part that is safe to show. */
  reasonIn?: (reply: string) => string | undefined;
}

const retryIfTransient = (status: number): SendResult['result'] =>
  status === 408 || status === 429 || status >= 500 ? 'retry' : 'failed';

/** `Retry-After` holds seconds or an HTTP date (RFC 9110, section 10.2.3). */
export function pauseAsked(
  status: number,
  retryAfter: string,
  nowMs: number,
  defaultMs = DEFAULT_PAUSE_MS,
): number | undefined {
  const askedMs = /^\d+$/.test(retryAfter)
    ? Number(retryAfter) * 1000
    : Date.parse(retryAfter) - nowMs;
  if (askedMs >= 0) return Math.min(askedMs, MAX_PAUSE_MS);
  return OVERLOADED.has(status) ? defaultMs : undefined;
}

function basicAuthorization({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(`${unescape(username)}:${unescape(password)}`).toString('base64')}`;
}

/** One POST. A redirect is a failure: following it would carry the message past the address check. */
export async function postJson(post: Post): Promise<SendResult> {
  const { body, signal, judge = retryIfTransient, reasonIn } = post;
  const url = new URL(post.url);
  let route: ReceiverRoute | undefined;
  try {
    route = await routeTo(url, signal);
    const reply = await request(route.target, {
      method: 'POST',
      headers: {
        host: url.host,
        'content-type': 'application/json',
        'user-agent': 'Spillway',
        ...post.headers,
        authorization: post.headers?.authorization ?? basicAuthorization(url),
      },
      body,
      signal,
      dispatcher: route.dispatcher,
    });
    const status = reply.statusCode;
    // Dropping the connection below fails a body that nobody reads.
    reply.body.on('error', () => undefined);
    const line = `HTTP ${status} ${STATUS_CODES[status] ?? ''}`.trim();
    if (status < 300) return { result: 'delivered', detail: line };

    const reason =
      status < 400 ? 'redirects are not followed' : reasonIn?.(await startOf(reply.body));
    return {
      result: judge(status),
      detail: reason ? `${line}: ${reason}` : line,
      pauseMs: pauseAsked(
        status,
        String(reply.headers['retry-after'] ?? ''),
        Date.now(),
        post.pauseMs,
      ),
    };
  } catch (error) {
    return resultOfError(error, signal);
  } finally {
    await route?.dispatcher.destroy();
  }
}

async function startOf(body: AsyncIterable<Buffer>): Promise<string> {
  for await (const chunk of body) return chunk.toString('utf8', 0, MAX_REPLY_BYTES);
  return '';
}
