import { Webhook } from 'standardwebhooks';
import { plainTextOf, titleOf } from '../../notices/wording';
import { postJson } from './post-json';
import type { Sender } from './sender';

/** Standard Webhooks 1.0: every failure is retried, but 410 turns the endpoint off. */
export const webhook: Sender<'webhook'> = {
  send({ url, secret, authorization }, { id, notice, signal }) {
    const { event, at, formerRules, ...data } = notice;
    const body = JSON.stringify({
      type: `alert.${event.replace('-', '_')}`,
      timestamp: at,
      data: { title: titleOf(notice), text: plainTextOf(notice), ...data },
    });
    const messageId = `msg_${id}`;
    const now = new Date();
    return postJson({
      url,
      body,
      signal,
      headers: {
        authorization,
        'webhook-id': messageId,
        'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
        'webhook-signature': new Webhook(secret!).sign(messageId, now, body),
      },
      judge: (status) => (status === 410 ? 'gone' : 'retry'),
    });
  },
};
