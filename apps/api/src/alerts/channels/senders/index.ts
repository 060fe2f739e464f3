import type { ChannelInput, ChannelType } from '@spillway/contracts';
import { alertmanager } from './alertmanager';
import { email } from './email';
import { pagerduty } from './pagerduty';
import type { Envelope, SendResult, Sender } from './sender';
import { slack } from './slack';
import { webhook } from './webhook';

export const SENDERS: { [Type in ChannelType]: Sender<Type> } = {
  webhook,
  slack,
  email,
  pagerduty,
  alertmanager,
};

/** One attempt. It never throws: every failure is an outcome. */
export function send(config: ChannelInput, envelope: Envelope): Promise<SendResult> {
  return (SENDERS[config.type] as Sender<ChannelType>).send(config, envelope);
}
