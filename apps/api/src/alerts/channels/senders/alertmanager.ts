import type { AlertNotice } from '../../notices/notice';
import { plainTextOf, titleOf } from '../../notices/wording';
import { postJson } from './post-json';
import type { Sender } from './sender';

const RENEW_EVERY_MS = 60_000;
/** An alert outlives a few lost renewals, and ends by itself if this server is gone for good. */
const VALID_FOR_MS = 5 * RENEW_EVERY_MS;

/** Labels are an alert's identity, so keys, which come and go, are in its annotations. */
function postableAlert(notice: AlertNotice, rule: AlertNotice['rule'], hasEnded: boolean): object {
  const { firing, alerts } = notice;
  return {
    labels: {
      alertname: rule?.name ?? 'Spillway test',
      source: 'spillway',
      severity: rule?.severity ?? 'info',
      kind: rule?.kind,
      policy: notice.policy ?? undefined,
      environment: notice.environment,
    },
    annotations: { summary: titleOf(notice), description: plainTextOf(notice) },
    startsAt: notice.since,
    endsAt: hasEnded ? notice.at : new Date(Date.now() + VALID_FOR_MS).toISOString(),
    generatorURL: (firing === 1 && alerts[0]?.url) || notice.url,
  };
}

export const alertmanager: Sender<'alertmanager'> = {
  needsEnd: true,
  renewEveryMs: RENEW_EVERY_MS,
  send({ url, authorization }, { notice, signal }) {
    const endpoint = new URL(url);
    endpoint.pathname = endpoint.pathname.replace(/(\/api\/v2\/alerts)?\/?$/, '/api/v2/alerts');
    // Under a new name or severity it is another alert there, so the old one must be ended.
    const body = JSON.stringify([
      ...notice.formerRules.map((former) => postableAlert(notice, former, true)),
      postableAlert(notice, notice.rule, notice.event === 'resolved'),
    ]);
    return postJson({ url: endpoint, body, headers: { authorization }, signal });
  },
};
