import { HttpsProxyAgent } from 'https-proxy-agent';
import { getProxyForUrl } from 'proxy-from-env';

/**
 * The agent for the proxy that HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY choose for a socket's
 * URL. Anything but an HTTP proxy, such as SOCKS, is passed over, as by Node's own clients.
 */
export function proxyAgentFor(url: URL, timeout: number): HttpsProxyAgent<string> | undefined {
  const found = getProxyForUrl(url.href.replace(/^ws/, 'http'));
  // To "proxy:3128" the library adds the server's scheme. For curl and most others it is http.
  const proxy = Object.values(process.env).includes(found)
    ? found
    : found.replace(/^https/, 'http');
  if (!/^https?:/i.test(proxy) || !URL.canParse(proxy)) return undefined;
  return new HttpsProxyAgent(proxy, { timeout });
}
