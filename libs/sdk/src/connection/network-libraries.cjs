// These and the parts of Node that they need take longer to load than the rest of the SDK's code, and a
// limiter with no server or no proxy never uses them. Only `require` can load on demand without waiting.
/* global exports, require */
/* eslint-disable @typescript-eslint/no-require-imports */
exports.loadWs = () => require('ws');
exports.loadProxyAgent = () => require('https-proxy-agent');
