import { proxyUrlFor } from '@spillway/contracts/proxy-url';
import type { HttpsProxyAgent } from 'https-proxy-agent';
import { loadProxyAgent } from './network-libraries.cjs';

/** The agent for the proxy that the environment chooses for a WebSocket's URL, if there is one. */
export function proxyAgentFor(url: URL, timeout: number): HttpsProxyAgent<string> | undefined {
  const proxy = proxyUrlFor(url.href.replace(/^ws/, 'http'));
  return proxy ? new (loadProxyAgent().HttpsProxyAgent)(proxy, { timeout }) : undefined;
}
