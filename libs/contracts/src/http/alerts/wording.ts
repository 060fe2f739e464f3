import { durationMs } from '../../duration';
import { spanInWords } from '../../limit-words';
import type { AlertResolution } from './alert';
import type { AlertCondition, QuotaCondition, UsageCondition } from './rule';

export const ALERT_RESOLUTION_WORDS: Record<AlertResolution, string> = {
  recovered: 'Recovered',
  'no-data': 'Closed after a day without data',
  displaced: 'Displaced by worse keys',
  'instance-gone': 'Closed because the instance is gone',
  'rule-changed': 'Closed because its rule was changed or removed',
  'policy-deleted': 'Closed because its policy was deleted',
  announced: 'Announced, and not again before its quota resets',
};

export const windowInWords = (window: string): string => spanInWords(durationMs(window));

/** "in 5 of the last 10 minutes" */
export function inMinutesOf(count: number, window: string): string {
  const minutes = durationMs(window) / 60_000;
  return minutes === 1 ? 'in the last minute' : `in ${count} of the last ${minutes} minutes`;
}

const percents = new Intl.NumberFormat('en', { style: 'percent', maximumSignificantDigits: 3 });
export const percentInWords = (share: number): string => percents.format(share);

function watched(rule: UsageCondition | QuotaCondition): string {
  const any = rule.kind === 'quota' ? 'any daily, weekly or monthly quota' : 'any policy';
  const policy = rule.policy ?? any;
  if (rule.per === 'policy') return `The traffic of ${policy}`;
  if (rule.key !== undefined) return `Key ${JSON.stringify(rule.key)} of ${policy}`;
  if (rule.keyPrefix === undefined) return `A key of ${policy}`;
  return `A key of ${policy} that starts with ${JSON.stringify(rule.keyPrefix)}`;
}

/** "A key of api is exhausted in 5 of the last 10 minutes" */
export function describeAlertCondition(rule: AlertCondition): string {
  const window = windowInWords(rule.window);
  const instance = rule.policy ? `An instance that uses ${rule.policy}` : 'An instance';
  switch (rule.kind) {
    case 'exhausted':
      return `${watched(rule)} is exhausted ${inMinutesOf(rule.threshold, rule.window)}`;
    case 'rejections':
      return `${watched(rule)} has ${Math.max(1, rule.threshold).toLocaleString('en')} or more calls rejected in ${window}`;
    case 'rejection-share':
      return `${watched(rule)} has ${percentInWords(rule.threshold)} or more of its calls rejected in ${window}`;
    case 'wait':
      return `${watched(rule)} waits ${rule.threshold.toLocaleString('en')} ms or more at p${rule.percentile} over ${window}`;
    case 'near-limit':
      return `${watched(rule)} uses ${percentInWords(rule.threshold)} or more of a bucket within ${window}`;
    case 'quota':
      return `${watched(rule)} has used ${percentInWords(rule.threshold)} of its quota, told once in each period`;
    case 'jump-after-change':
      return `${watched(rule)} is rejected ${rule.threshold} times as often within ${window} of a change`;
    case 'instance-behind':
      return `${instance} leaves a change unapplied for ${window}`;
    case 'instance-outage':
      return `${instance} was cut off from the server in the last ${window}`;
  }
}
