import { createHmac, randomBytes } from 'node:crypto';
import { channelInputSchema } from '@spillway/contracts';
import { describe, expect, it } from 'vitest';
import { send } from '.';
import type { AlertNotice } from '../../notices/notice';
import { AWKWARD_KEYS, noticeAbout, resolutionOf } from '../../testing/notices';
import { startMailServer, startReceiver } from '../../testing/receivers';
import { greetingName } from './email';
import { pauseAsked } from './post-json';

const key = randomBytes(32);
const secret = `whsec_${key.toString('base64')}`;
const routingKey = 'r'.repeat(32);

const deliver = (config: object, notice: AlertNotice = noticeAbout(['acme']), timeoutMs = 30_000) =>
  send(channelInputSchema.parse({ name: 'on call', ...config }), {
    id: 'd1',
    notice,
    signal: AbortSignal.timeout(timeoutMs),
  });

describe('any HTTP channel', () => {
  it.each([
    [
      { type: 'webhook', secret },
      { 204: 'delivered', 404: 'retry', 410: 'gone', 500: 'retry' },
    ],
    [{ type: 'slack' }, { 200: 'delivered', 404: 'failed', 429: 'retry', 500: 'retry' }],
    [
      { type: 'pagerduty', routingKey },
      { 202: 'delivered', 400: 'failed', 429: 'retry' },
    ],
    [{ type: 'alertmanager' }, { 200: 'delivered', 400: 'failed', 503: 'retry' }],
  ])('reads statuses as its receiver means them: %o', async (config, meanings) => {
    const { url } = await startReceiver(...Object.keys(meanings).map(Number));
    for (const meaning of Object.values(meanings)) {
      expect((await deliver({ ...config, url })).result).toBe(meaning);
    }
  });

  it('does not follow a redirect', async () => {
    const elsewhere = await startReceiver();
    const { url } = await startReceiver({ status: 307, headers: { location: elsewhere.url } });
    const outcome = await deliver({ type: 'slack', url });
    expect(outcome.detail).toBe('HTTP 307 Temporary Redirect: redirects are not followed');
    expect(elsewhere.received).toEqual([]);
  });

  it('gives up on a receiver that never answers', async () => {
    const { url } = await startReceiver('silence');
    expect(await deliver({ type: 'slack', url }, undefined, 200)).toEqual({
      result: 'retry',
      detail: 'No answer in time',
    });
  });

  it('reaches a host by name, with the credentials in its URL, and shows none of them', async () => {
    const { url, received } = await startReceiver({ status: 500, body: 'bad /t0ken' });
    const named = `${url.replace('127.0.0.1', 'me:p%40ss@localhost')}/t0ken`;
    const { detail } = await deliver({ type: 'slack', url: named });
    expect(received[0]!.headers.authorization).toBe(`Basic ${btoa('me:p@ss')}`);
    expect(detail).toBe('HTTP 500 Internal Server Error');
  });

  it.each([
    [429, '30', 30_000],
    [503, 'Thu, 01 Jan 1970 00:02:00 GMT', 120_000],
    [429, '999999', 3_600_000],
    [429, 'soon', 5000],
    [502, '', 5000],
    [500, '', undefined],
  ])('pauses after %i with Retry-After "%s" for %s ms', (status, header, pauseMs) => {
    expect(pauseAsked(status, header, 0)).toBe(pauseMs);
  });
});

describe('a webhook', () => {
  it('is signed as Standard Webhooks says, and carries every key unchanged', async () => {
    const { url, received } = await startReceiver();
    await deliver({ type: 'webhook', url, secret }, noticeAbout(AWKWARD_KEYS));
    const { headers, body, json } = received[0]!;
    const signed = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`;
    expect(headers['webhook-signature']).toBe(
      `v1,${createHmac('sha256', key).update(signed).digest('base64')}`,
    );
    expect(headers).not.toHaveProperty('authorization');
    expect(Object.keys(json)).toEqual(['type', 'timestamp', 'data']);
    expect(json.type).toBe('alert.firing');
    expect(json.data.alerts.map((alert: any) => alert.key)).toEqual(AWKWARD_KEYS);
  });
});

describe('Slack', () => {
  it('gets keys only as escaped plain text', async () => {
    const { url, received } = await startReceiver();
    await deliver({ type: 'slack', url }, noticeAbout(AWKWARD_KEYS));
    await deliver({ type: 'slack', url }, noticeAbout(['<!channel>']));
    for (const { body } of received) {
      expect(body).toContain('&lt;!channel&gt;');
      expect(body.replace(/<https:\/\/limits\.example[^<>|]*\|[\w ]+>/g, '')).not.toMatch(/[<>]/);
    }
  });

  it.each([1, 10])('gets no more than it takes, with %i of the longest keys', async (count) => {
    const { url, received } = await startReceiver();
    await deliver({ type: 'slack', url }, noticeAbout(Array(count).fill('&😀'.repeat(170))));
    const { blocks } = received[0]!.json;
    expect(blocks[0].text.text.length).toBeLessThanOrEqual(150);
    expect(blocks[0].text.text).not.toMatch(/&(?!amp;)|\p{Cs}/u);
    expect(JSON.stringify(blocks).length).toBeLessThan(13_000);
  });

  it('is heard when it names a refusal or asks for a pause', async () => {
    const { url } = await startReceiver(
      { status: 410, body: 'channel_is_archived' },
      { status: 429, headers: { 'retry-after': '7' } },
    );
    expect((await deliver({ type: 'slack', url })).detail).toMatch(/: channel_is_archived$/);
    expect((await deliver({ type: 'slack', url })).pauseMs).toBe(7000);
  });
});

describe('PagerDuty', () => {
  it('gets a trigger and a resolve for the same incident', async () => {
    const { url, received } = await startReceiver(202);
    await deliver({ type: 'pagerduty', url, routingKey }, noticeAbout(['x'.repeat(512)]));
    await deliver({ type: 'pagerduty', url, routingKey }, resolutionOf('acme'));
    const [trigger, resolve] = received.map(({ json }) => json);
    expect(trigger).toMatchObject({
      routing_key: routingKey,
      event_action: 'trigger',
      payload: { source: 'limits.example', severity: 'critical', component: 'api' },
      links: [{ href: expect.stringContaining('/key/?policy=api&key=xxx') }],
    });
    expect(trigger.payload.summary.length).toBeLessThanOrEqual(1024);
    const { routing_key, dedup_key } = trigger;
    expect(resolve).toEqual({ routing_key, dedup_key, event_action: 'resolve' });
  });
});

describe('e-mail', () => {
  const mail = (port: number, more: object = {}) => ({
    type: 'email',
    host: '127.0.0.1',
    port,
    security: 'none',
    from: 'limits@example.com',
    to: ['ops@example.com'],
    ...more,
  });
  const refusal = (responseCode: number) => Object.assign(new Error('no'), { responseCode });

  it('signs in, and sends plain text in which a key adds no header', async () => {
    const { port, received } = await startMailServer({
      onAuth: ({ username, password }, _, done) => done(null, { user: `${username}:${password}` }),
    });
    const config = mail(port, { username: 'me', password: 'hunter2' });
    const outcome = await deliver(config, noticeAbout(['<b>x</b>\r\nBcc: x@example.com']));
    expect(outcome.result).toBe('delivered');
    expect(received).toMatchObject([{ to: ['ops@example.com'], user: 'me:hunter2' }]);
    expect(received[0]!.source).toMatch(/^Content-Type: text\/plain/m);
    expect(received[0]!.source).toMatch(/^Message-ID: <d1@example.com>/m);
    expect(received[0]!.source).not.toMatch(/^Bcc:/m);
    expect(received[0]!.greeting).toMatch(/^[\w-]+\.[\w.-]+$/);
  });

  it.each([
    [451, 'retry'],
    [550, 'failed'],
  ])('takes %i to mean %s', async (code, result) => {
    const { port } = await startMailServer({ onRcptTo: (_, __, done) => done(refusal(code)) });
    expect(await deliver(mail(port))).toMatchObject({
      result,
      detail: expect.stringContaining(`ops@example.com (SMTP ${code})`),
    });
  });

  it.each([
    ['offers no STARTTLS', 'starttls', { disabledCommands: ['STARTTLS'] }, /STARTTLS/],
    ['upgrades with an untrusted certificate', 'starttls', {}, /certificate/],
    ['starts with an untrusted certificate', 'tls', { secure: true }, /certificate/],
  ])('sends nothing to a server that %s', async (_, security, options, detail) => {
    const { port, received } = await startMailServer(options);
    expect((await deliver(mail(port, { security }))).detail).toMatch(detail);
    expect(received).toEqual([]);
  });

  it.each([
    ['web-1.example.net', 'https://limits.example/', 'web-1.example.net'],
    ['3f9c1a', 'https://limits.example/', 'limits.example'],
    ['3f9c1a', 'http://127.0.0.1:7700/', 'example.com'],
    ['10.0.0.7', 'http://[::1]:7700/', 'example.com'],
  ])('from the host %s, reached at %s, greets as %s', (machine, url, name) => {
    expect(greetingName(machine, url, 'limits@example.com')).toBe(name);
  });

  it('gives up on a server that never greets', async () => {
    const { port } = await startMailServer({ onConnect: () => undefined });
    expect((await deliver(mail(port), undefined, 300)).detail).toBe('No answer in time');
  });
});
