import type { AlertNotice } from '../../notices/notice';
import { plainTextOf, titleOf, wordingOf } from '../../notices/wording';
import { postJson } from './post-json';
import type { Sender } from './sender';

/** A title is at most some 500 characters, well within the 1,024 of `summary`. */
function trigger(notice: AlertNotice): object {
  return {
    event_action: 'trigger',
    client: 'Spillway',
    client_url: notice.url,
    links: wordingOf(notice).paragraphs.map(({ text, url }) => ({
      href: url,
      text: text.split('\n')[0],
    })),
    payload: {
      summary: titleOf(notice),
      source: new URL(notice.url).host,
      severity: notice.rule?.severity ?? 'info',
      timestamp: notice.since,
      component: notice.policy ?? undefined,
      group: notice.environment,
      class: notice.rule?.kind,
      custom_details: { firing: notice.firing, details: plainTextOf(notice) },
    },
  };
}

/**
 * Events API v2. One rule's alerts on one policy are one incident, which later events update.
 * It takes about 120 events a minute for a key, and advises 30 s between tries past that.
 */
export const pagerduty: Sender<'pagerduty'> = {
  needsEnd: true,
  paceMs: 500,
  send: ({ url, routingKey }, { notice, signal }) =>
    postJson({
      url,
      body: JSON.stringify({
        routing_key: routingKey,
        dedup_key: `spillway/${notice.group}`,
        ...(notice.event === 'resolved' ? { event_action: 'resolve' } : trigger(notice)),
      }),
      signal,
      pauseMs: 30_000,
    }),
};
