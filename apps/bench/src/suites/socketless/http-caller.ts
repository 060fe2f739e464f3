// A caller that writes and reads the bytes itself, so that the server is what runs out of time.
import { LOOPBACK } from '@spillway/testbed';
import { once } from 'node:events';
import { connect } from 'node:net';
import { percentile } from '../../harness/statistics';

const IN_FLIGHT = 64;
let issued = 0;

/** Keeps 64 calls in flight, each on a connection of its own. A reply comes in one piece. */
export async function run(
  port: number,
  token: string,
  policy: 'busy' | 'cold',
  forMs: number,
): Promise<{ perSecond: number; p99Ms: number }> {
  const sockets = Array.from({ length: IN_FLIGHT }, () =>
    connect({ port, host: LOOPBACK, noDelay: true }),
  );
  await Promise.all(sockets.map((socket) => once(socket, 'connect')));
  const head = `POST /api/v1/check HTTP/1.1\r\nHost: spillway.test\r\nAuthorization: Bearer ${token}\r\nContent-Type: application/json\r\n`;
  const timesMs: number[] = [];
  const startMs = performance.now();
  const callers = sockets.map(
    (socket) =>
      new Promise<void>((done, fail) => {
        let sentAtMs = 0;
        const send = (): void => {
          sentAtMs = performance.now();
          if (sentAtMs - startMs > forMs) return void socket.end(done);
          const body = `{"policy":"${policy}","key":"k${policy === 'cold' ? issued++ : issued++ % 1000}"}`;
          socket.write(`${head}Content-Length: ${body.length}\r\n\r\n${body}`, 'latin1');
        };
        socket.on('error', fail).on('data', (reply) => {
          if (reply.toString('latin1', 9, 12) !== '200') return fail(new Error(reply.toString()));
          timesMs.push(performance.now() - sentAtMs);
          send();
        });
        send();
      }),
  );
  await Promise.all(callers);
  return {
    perSecond: (1000 * timesMs.length) / (performance.now() - startMs),
    p99Ms: percentile(timesMs, 0.99),
  };
}
