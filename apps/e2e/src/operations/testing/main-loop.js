// The product's main loop as a user's program, with nothing but the SDK and fetch: a key is exhausted,
// the server shows it, its limit is raised, and the service admits it again.
/* global fetch, TextDecoderStream */
import { createLimiter } from '@spillway/sdk';
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

const [url, adminToken, name = 'loop'] = process.argv.slice(2);

async function call(path, body) {
  const reply = await fetch(`${url}/api/v1${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${adminToken}` },
    body: body && JSON.stringify(body),
  });
  if (!reply.ok) assert.fail(`${path} answered ${reply.status}: ${await reply.text()}`);
  return reply;
}

async function eventually(what, probe) {
  for (const deadlineMs = Date.now() + 45_000; !(await probe()); await sleep(100)) {
    assert.ok(Date.now() < deadlineMs, `Waited in vain for ${what}`);
  }
}

const page = await fetch(url);
assert.match(await page.text(), /<title>[^<]*Spillway/);

let events = '';
const stream = (await call('/live')).body.pipeThrough(new TextDecoderStream()).getReader();
const { token } = await (await call('/tokens', { name, role: 'sdk' })).json();
const limiters = [1, 2].map(() =>
  createLimiter({
    service: name,
    url,
    token,
    timeout: 30_000,
    policies: { [name]: { capacity: 4, refill: 1, per: '1h' } },
  }),
);
await Promise.all(limiters.map((limiter) => limiter.ready()));
assert.deepEqual(
  limiters.map(({ status }) => status),
  ['connected', 'connected'],
);

const decisions = await Promise.all(
  Array.from({ length: 10 }, (_, index) => limiters[index % 2].take(name, 'acme')),
);
assert.equal(decisions.filter(({ allowed }) => allowed).length, 4);

await eventually('a live event', async () =>
  (events += (await stream.read()).value).includes('"type":"usage"'),
);
await eventually('the exhausted key', async () => {
  const { items } = await (await call(`/exhausted?window=15m&policy=${name}`)).json();
  return items[0]?.key === 'acme' && items[0].rejected === 6;
});

await call(`/policies/${name}/overrides`, { key: 'acme', capacity: 100 });
for (const limiter of limiters) {
  await eventually('the raised limit', async () => (await limiter.take(name, 'acme')).allowed);
  await limiter.close();
}
await stream.cancel();
console.log('The main loop works');
