import { getProxyForUrl } from 'proxy-from-env';

/**
 * The proxy that HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY choose for an http or https URL.
 * Anything but an HTTP proxy, such as SOCKS, is ignored, as it is by Node's own clients.
 */
export function proxyUrlFor(url: string): string | undefined {
  const found = getProxyForUrl(url);
  // To "proxy:3128" the library adds the target's scheme. For curl and most others it is http.
  const hasOwnScheme = Object.values(process.env).includes(found);
  const proxy = hasOwnScheme ? found : found.replace(/^https/, 'http');
  return /^https?:/i.test(proxy) && URL.canParse(proxy) ? proxy : undefined;
}
