import { randomInt } from 'node:crypto';
import { Agent, request } from 'node:http';
import { ROUTES } from '../shop/routes';
import type { SimulatedCustomer } from './customers';

/** Plays every caller until `signal` aborts, spread over the shops as by a load balancer. */
export function sendTraffic(
  callers: SimulatedCustomer[],
  shopUrls: string[],
  signal: AbortSignal,
): void {
  const agent = new Agent({ keepAlive: true, maxSockets: 64 });
  signal.addEventListener('abort', () => agent.destroy());

  for (const { path, key, plan, rhythm } of callers) {
    const { method, keyHeader = 'x-forwarded-for' } = ROUTES[path];
    const headers = { [keyHeader]: key, ...(plan && { 'x-plan': plan }) };
    let lastMs = Date.now();
    const times = rhythm(lastMs);
    // By its gaps, so that a machine that slept does not make up for all that it missed.
    const scheduleNext = (): void => {
      const atMs = times.next().value;
      setTimeout(send, atMs - lastMs).unref();
      lastMs = atMs;
    };
    const send = (): void => {
      if (signal.aborted) return;
      const shopUrl = shopUrls[randomInt(shopUrls.length)]!;
      request(shopUrl + path, { method, headers, agent }, (response) => response.resume())
        // A shop that has died stops the whole demo, with its own message.
        .on('error', () => undefined)
        .end();
      scheduleNext();
    };
    scheduleNext();
  }
}
