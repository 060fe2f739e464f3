import type * as ProxyAgent from 'https-proxy-agent' with { 'resolution-mode': 'import' };
import type * as Ws from 'ws' with { 'resolution-mode': 'import' };

export function loadWs(): typeof Ws;
export function loadProxyAgent(): typeof ProxyAgent;
