import { MAX_PAGE_SIZE, type Page, type Problem } from '@spillway/contracts';
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { causeOf, EXIT_CODES, Failure } from './failure';

export interface ApiCall {
  query?: Record<string, string | number | boolean | undefined>;
  /** Bytes are sent as CSV, and anything else as JSON. */
  body?: unknown;
  ifMatch?: string;
}

export class Api {
  readonly baseUrl: string;

  constructor(
    private readonly url: string,
    private readonly token: string | undefined,
  ) {
    if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
      throw new Failure('The URL must look like https://limits.example.com', EXIT_CODES.usage);
    }
    if (token && !/^[\x21-\x7e]+$/.test(token)) {
      throw new Failure(
        'The token holds a space or a character that no token has',
        EXIT_CODES.usage,
      );
    }
    this.baseUrl = `${url.replace(/\/+$/, '')}/api/v1`;
  }

  async json<Reply>(method: string, path: string, call?: ApiCall): Promise<Reply> {
    const bytes = await this.bytes(method, path, call);
    try {
      return (bytes.length > 0 ? JSON.parse(bytes.toString()) : undefined) as Reply;
    } catch {
      throw new Failure(
        `${this.url} does not answer like a Spillway server`,
        EXIT_CODES.unreachable,
      );
    }
  }

  /** Every page of a list. */
  async all<Item>(path: string, query?: ApiCall['query']): Promise<Item[]> {
    const items: Item[] = [];
    let cursor: string | undefined;
    do {
      const page: Page<Item> = await this.json('GET', path, {
        query: { ...query, limit: MAX_PAGE_SIZE, cursor },
      });
      items.push(...page.items);
      cursor = page.nextCursor ?? undefined;
    } while (cursor);
    return items;
  }

  async bytes(
    method: string,
    path: string,
    { query = {}, body, ifMatch }: ApiCall = {},
  ): Promise<Buffer> {
    const url = new URL(this.baseUrl + path);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const isFile = body instanceof Uint8Array;
    const headers = {
      ...(this.token && { authorization: `Bearer ${this.token}` }),
      ...(body !== undefined && { 'content-type': isFile ? 'text/csv' : 'application/json' }),
      ...(ifMatch && { 'if-match': ifMatch }),
    };
    let response: IncomingMessage, bytes: Buffer;
    try {
      // Not `fetch`, which takes longer to load than a command does to run, and gives up after 5 minutes.
      const { request } = url.protocol === 'https:' ? https : http;
      const sent = request(url, { method, headers });
      [response] = (await once(sent.end(isFile ? body : JSON.stringify(body)), 'response')) as [
        IncomingMessage,
      ];
      // A refusal may come, and the connection close, before all of a large body is sent.
      sent.on('error', () => {});
      bytes = await buffer(response);
    } catch (error) {
      const hint = 'Is it running? --url or SPILLWAY_URL names another';
      throw new Failure(
        `No answer from the server at ${url.origin}: ${causeOf(error)}. ${hint}`,
        EXIT_CODES.unreachable,
      );
    }
    if (response.statusCode! < 300) return bytes;
    throw this.failureOf(response, bytes);
  }

  private failureOf(response: IncomingMessage, bytes: Buffer): Failure {
    const { statusCode: status = 0, statusMessage: statusText = '', headers } = response;
    if (status === 401 && !this.token) {
      return new Failure('This needs a token. Create one in the console, and set SPILLWAY_TOKEN');
    }
    if (headers['content-type']?.startsWith('application/problem+json')) {
      return Failure.fromProblem(JSON.parse(bytes.toString()) as Problem);
    }
    const movedTo = headers.location ? `, and points to ${headers.location}` : '';
    return Failure.fromProblem({
      type: 'about:blank',
      title: statusText,
      status,
      detail: `${this.url} answered ${status} ${statusText}${movedTo}`,
    });
  }
}

export function policyPath(name: string): string {
  return `/policies/${encodeURIComponent(name)}`;
}
