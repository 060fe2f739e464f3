import { addAbortListener } from 'node:events';
import type { LookupAddress } from 'node:dns';
import { isIPv6 } from 'node:net';
import { proxyUrlFor } from '@spillway/contracts/proxy-url';
import { Agent, ProxyAgent, type Dispatcher } from 'undici';
import { RefusedAddressError } from '../address-check';
import { checkedLookup } from '../checked-lookup';

/** How one request reaches a receiver. */
export interface ReceiverRoute {
  dispatcher: Dispatcher;
  /** What to request. Its host may be the address that was checked. */
  target: URL;
}

/** Direct, or through the proxy that HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY choose. */
export async function routeTo(url: URL, signal: AbortSignal): Promise<ReceiverRoute> {
  const uri = proxyUrlFor(url.href);
  if (!uri) {
    const connect = { ...checkedLookup(url.hostname), signal };
    return { dispatcher: new Agent({ connect }), target: url };
  }
  const target = await checkedTarget(url, signal);
  // These reach the socket to the proxy, though their type asks for a port as well.
  const proxyTls = { signal } as ProxyAgent.Options['proxyTls'];
  return { dispatcher: new ProxyAgent({ uri, proxyTls }), target };
}

/**
 * A proxy resolves names for itself, and may get another answer. Over TLS that is safe, since only
 * the name's owner has its certificate. Plain HTTP is tunnelled to the address that was checked.
 */
async function checkedTarget(url: URL, signal: AbortSignal): Promise<URL> {
  const addresses = await addressesOf(url.hostname, signal);
  if (url.protocol === 'https:') return url;
  const { address } = addresses.find(({ family }) => family === 4) ?? addresses[0] ?? {};
  if (!address) {
    throw new Error(`${url.hostname} does not resolve here, so it needs https to go by the proxy`);
  }
  return Object.assign(new URL(url), { hostname: isIPv6(address) ? `[${address}]` : address });
}

/** None for a name that does not resolve, as is usual for outside names behind a proxy. */
function addressesOf(host: string, signal: AbortSignal): Promise<LookupAddress[]> {
  return new Promise((resolve, reject) => {
    addAbortListener(signal, () => reject(signal.reason));
    checkedLookup(host).lookup(host.replace(/^\[|\]$/g, ''), {}, (error, found) =>
      error instanceof RefusedAddressError ? reject(error) : resolve(found as LookupAddress[]),
    );
  });
}
