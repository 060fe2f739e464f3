/* global module, require */
/* eslint-disable @typescript-eslint/no-require-imports -- this route tries the SDK as CommonJS */
const { createLimiter } = require('@spillway/sdk');
const { rateLimit } = require('@spillway/sdk/fetch');

const limiter = createLimiter({
  service: 'required',
  timeout: '30s',
  policies: { api: { capacity: 1, refill: 1, per: '1h', onOutage: 'deny' } },
});

module.exports.limited = rateLimit(limiter, { policy: 'api', key: { header: 'X-Customer' } });
