import type { ChannelInput } from '@spillway/contracts';

/** Who receives a channel's messages. A new credential, or another mail server, reaches the same receivers. */
function receiversOf(config: ChannelInput): string[] {
  if (config.type === 'email') return config.to.map((address) => address.toLowerCase());
  // PagerDuty matches events to an incident only under the key that opened it.
  if (config.type === 'pagerduty') return [config.routingKey];
  const { origin, pathname, search } = new URL(config.url);
  return [origin + pathname + search];
}

export interface ReceiverChange {
  /** How to reach those that the channel no longer does. */
  left: ChannelInput | undefined;
  someStay: boolean;
  someJoin: boolean;
}

export function receiverChangeOf(before: ChannelInput, after: ChannelInput): ReceiverChange {
  const [earlier, later] = [receiversOf(before), receiversOf(after)];
  const left = earlier.filter((receiver) => !later.includes(receiver));
  const reachingLeft = after.type === 'email' ? { ...after, to: left } : before;
  return {
    left: left.length > 0 ? reachingLeft : undefined,
    someStay: left.length < earlier.length,
    someJoin: later.some((receiver) => !earlier.includes(receiver)),
  };
}
