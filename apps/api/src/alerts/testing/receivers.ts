import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { SMTPServer, type SMTPServerOptions } from 'smtp-server';
import { onTestFinished } from 'vitest';

export interface Received {
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
  json: any;
}

type Reply =
  | number
  | Promise<number>
  | 'silence'
  | { status: number; headers?: Record<string, string>; body?: string };

/** A loopback server for one test, which gives these replies in turn and then always the last. */
export function startReceiver(...replies: Reply[]) {
  return startAnswering((_, index) => replies[index] ?? replies.at(-1) ?? 200);
}

export async function startAnswering(replyTo: (request: Received, index: number) => Reply) {
  const received: Received[] = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    received.push({ path: request.url!, headers: request.headers, body, json: JSON.parse(body) });
    const reply = await replyTo(received.at(-1)!, received.length - 1);
    if (reply === 'silence') return;
    const answer = typeof reply === 'number' ? { status: reply } : reply;
    response.writeHead(answer.status, answer.headers).end(answer.body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, received, hangUp: () => server.closeAllConnections() };
}

export async function startMailServer(options: SMTPServerOptions = {}) {
  const received: {
    to: string[];
    user: unknown;
    source: string;
    greeting: string;
    secure: boolean;
  }[] = [];
  const server = new SMTPServer({
    authOptional: true,
    allowInsecureAuth: true,
    disableReverseLookup: true,
    closeTimeout: 100,
    logger: false,
    onData(stream, { envelope, user, hostNameAppearsAs: greeting, secure }, done) {
      void text(stream).then((source) => {
        received.push({
          to: envelope.rcptTo.map(({ address }) => address),
          user,
          source,
          greeting,
          secure,
        });
        done();
      });
    },
    ...options,
  });
  // A client that rejects the certificate hangs up, which the server reports as an error.
  server.on('error', () => undefined);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  return { port: (server.server.address() as AddressInfo).port, received };
}
