import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { environmentLabelOf, Settings } from '../platform';
import { useTestApi } from '../testing';

const api = useTestApi('embedded', { SPILLWAY_ENVIRONMENT: 'staging' });
const title = '[staging] A test message from Spillway';

it.each([
  ['webhook', { secret: `whsec_${'a'.repeat(32)}` }, { data: { title, environment: 'staging' } }],
  ['slack', {}, { text: title }],
  ['pagerduty', { routingKey: 'a'.repeat(32) }, { payload: { summary: title, group: 'staging' } }],
  ['alertmanager', {}, [{ labels: { environment: 'staging' }, annotations: { summary: title } }]],
])('names the environment to a %s channel', async (type, fields, expected) => {
  const received: unknown[] = [];
  const receiver = createServer(async (request, response) => {
    received.push(JSON.parse(await text(request)));
    response.end();
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void receiver.close());
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`;
  const { id } = await api.post('/channels', { name: type, type, url, ...fields });
  await api.post(`/channels/${id}/test`);
  expect(received[0]).toMatchObject(expected);
});

it('refuses a label that would not stay one short line', () => {
  for (const SPILLWAY_ENVIRONMENT of ['a\nb', '<b>', 'x'.repeat(33)]) {
    expect(() => environmentLabelOf(new Settings({ SPILLWAY_ENVIRONMENT }))).toThrow('a label');
  }
});
