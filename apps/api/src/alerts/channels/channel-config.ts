import { randomBytes } from 'node:crypto';
import {
  CHANNEL_SECRETS,
  channelInputSchema,
  type Channel,
  type ChannelInput,
  type ChannelPatch,
} from '@spillway/contracts';
import { parseOrRefuse, Problem } from '../../platform';
import { refusalOf } from './address-check';
import { healthOf } from './channel-health';
import type { StoredChannel } from './channels.store';

/** Secrets that are sent to the receiver, and so must not follow a channel to another host. */
const CREDENTIALS = ['authorization', 'routingKey', 'password'] as const;

const isSecret = (field: string): boolean => CHANNEL_SECRETS.some((secret) => secret === field);

function destinationOf(config: ChannelInput): string {
  if (config.type !== 'email') return new URL(config.url).origin;
  return `${config.security} ${config.host} ${config.port}`;
}

/** Refuses what could never be sent to, and fills in what every message needs. */
export function completeConfig(config: ChannelInput): ChannelInput {
  const isEmail = config.type === 'email';
  const refusal = refusalOf(isEmail ? config.host : new URL(config.url).hostname, []);
  if (refusal) throw Problem.invalidField(isEmail ? 'host' : 'url', refusal.message);
  if (isEmail && (config.username === undefined) !== (config.password === undefined)) {
    const [missing, given] = config.username ? ['password', 'username'] : ['username', 'password'];
    throw Problem.invalidField(missing, `is required together with "${given}"`);
  }
  if (config.type !== 'webhook') return config;
  return { ...config, secret: config.secret ?? `whsec_${randomBytes(32).toString('base64')}` };
}

export function patchConfig(before: ChannelInput, patch: ChannelPatch): ChannelInput {
  if (patch.type !== undefined && patch.type !== before.type) {
    throw Problem.invalidField('type', 'cannot be changed; create another channel');
  }
  const merged = Object.entries({ ...before, ...patch }).filter(([, value]) => value !== null);
  const after = completeConfig(parseOrRefuse(channelInputSchema, Object.fromEntries(merged)));
  const carried = CREDENTIALS.find((field) => field in after && patch[field] === undefined);
  if (carried && destinationOf(before) !== destinationOf(after)) {
    throw Problem.invalidField(
      carried,
      'must be given again when the channel points somewhere new',
    );
  }
  return after;
}

/** The only form in which a channel leaves the server, in replies and in the audit log alike. */
export function withoutSecrets(channel: StoredChannel, retrying = 0): Channel {
  const { id, version, config, disabled, pausedUntil, lastAttempt } = channel;
  const { name, type, ...fields } = config;
  return {
    id,
    version,
    disabled,
    health: healthOf(channel, retrying),
    pausedUntil: pausedUntil?.toISOString() ?? null,
    retrying,
    lastAttempt,
    name,
    type,
    target: config.type === 'email' ? config.to.join(', ') : new URL(config.url).host,
    settings: Object.fromEntries(Object.entries(fields).filter(([field]) => !isSecret(field))),
    secretsSet: CHANNEL_SECRETS.filter((secret) => secret in config),
  };
}
