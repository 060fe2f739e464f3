// What an operator would have done. The data outlives a run, so nothing here is done twice.
import { setTimeout as sleep } from 'node:timers/promises';
import { POLICIES } from '../shop/policies';
import { ACCOUNTS } from './accounts';
import type { Api, Named } from './api';
import type { Receiver } from './receiver';

const CHANNEL = 'On-call (demo receiver)';
const RAISE_AFTER_MS = 45_000;
const HOUR_MS = 3_600_000;

const OVERRIDES = [
  { key: 'grove-grocers', capacity: 50, note: 'Syncs its catalogue in one go' },
  { key: 'trial-', match: 'prefix', capacity: 10, refill: 1, note: 'Every trial account' },
];

const ALERT_RULES = [
  {
    name: 'Customer is being rejected',
    policy: 'api',
    kind: 'rejection-share',
    threshold: 0.2,
    window: '1m',
  },
  {
    name: 'Password guessing',
    policy: 'sign-in',
    kind: 'rejections',
    threshold: 50,
    window: '1m',
    severity: 'critical',
  },
  {
    name: 'Checkout is slow',
    policy: 'checkout',
    kind: 'wait',
    threshold: 1000,
    per: 'policy',
    for: '5m',
    severity: 'info',
  },
  { name: 'A shop lost its connection', kind: 'instance-outage' },
];

export async function setUpPolicies(api: Api): Promise<void> {
  if ((await api.list('/policies')).length > 0) return;
  for (const [name, policy] of Object.entries(POLICIES)) {
    await api.call('PUT', `/policies/${name}`, policy);
  }
  for (const account of ACCOUNTS) {
    await api.call('PUT', `/customers/${account.id}`, account, 'From the billing system');
  }
  const reason = 'Limits agreed with sales';
  await api.call('POST', '/policies/api/overrides/bulk', { set: OVERRIDES }, reason);
  const block = { key: 'pricewatch-bot', note: 'Scrapes prices' };
  await api.call('POST', '/policies/api/keys/block', block, 'Against the terms of use');
  await api.call('PATCH', '/policies/checkout', { maxWait: '3s' }, 'A slow order beats a lost one');
}

export async function setUpAlerts(api: Api, receiver: Receiver): Promise<void> {
  const channel = await api.find('/channels', CHANNEL);
  if (channel) return api.call('PATCH', `/channels/${channel.id}`, receiver);

  const webhook = { name: CHANNEL, type: 'webhook', ...receiver };
  const { id } = await api.call<Named>('POST', '/channels', webhook);
  for (const rule of ALERT_RULES) {
    await api.call('POST', '/alert-rules', { ...rule, channelIds: [id] });
  }
  const silence = {
    policy: 'api',
    key: 'pricewatch-bot',
    duration: '30d',
    note: 'Blocked on purpose',
  };
  await api.call('POST', '/silences', silence);
}

/** A token is shown only once, so each run replaces the last one's. */
export async function replaceToken(api: Api, name: string, role: string): Promise<string> {
  const previous = await api.find('/tokens', name);
  if (previous) await api.call('DELETE', `/tokens/${previous.id}`);
  return (await api.call<{ token: string }>('POST', '/tokens', { name, role })).token;
}

export async function signInLink(api: Api): Promise<string> {
  const user = { email: 'demo@example.com', name: 'Demo admin', role: 'admin' };
  return (await api.call<{ url: string }>('POST', '/sign-in-links', user)).url;
}

/** A change under traffic, so that a chart shows a mark with rejections ending at it. */
export async function raiseDuringSale(api: Api, signal: AbortSignal): Promise<void> {
  await sleep(RAISE_AFTER_MS, undefined, { signal });
  const expiresAt = new Date(Date.now() + HOUR_MS).toISOString();
  const raise = { key: 'lantern-tickets', plan: 'pro', expiresAt, note: 'Tickets on sale today' };
  await api.call('POST', '/policies/api/overrides', raise, 'Raised for an hour during a sale');
}
