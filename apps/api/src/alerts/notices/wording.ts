import { ALERT_RESOLUTION_WORDS, plural } from '@spillway/contracts';
import type { NamedAlert, AlertNotice } from './notice';

const MAX_QUOTED_LENGTH = 120;

/** A notice as people read it. Each channel lays this out, and escapes it, in its own way. */
export interface Wording {
  title: string;
  paragraphs: { text: string; url: string }[];
  footnotes: string[];
}

/** Cuts between characters, never inside one. */
export function clip(text: string, maxCharacters: number): string {
  const characters = [...text];
  if (characters.length <= maxCharacters) return text;
  return `${characters.slice(0, maxCharacters - 1).join('')}…`;
}

/** Untrusted text on one line, with whatever is invisible or reorders a line spelled out. */
export function quote(text: string): string {
  const spelled = JSON.stringify(text)
    .slice(1, -1)
    .replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (mark) => `\\u{${mark.codePointAt(0)!.toString(16)}}`);
  return `"${clip(spelled, MAX_QUOTED_LENGTH)}"`;
}

const EVENT_LABELS = {
  firing: 'Firing',
  'no-data': 'No data',
  resolved: 'Resolved',
  quota: 'Quota',
};

function subjectOf({ key, name, instance }: NamedAlert): string | undefined {
  if (key !== null && name) return `customer ${quote(name)} (${quote(key)})`;
  if (key !== null) return `key ${quote(key)}`;
  return instance === null ? undefined : `instance ${quote(instance)}`;
}

function counted(notice: AlertNotice, count: number): string {
  const noun = notice.rule?.kind.startsWith('instance-') ? 'instance' : 'key';
  return plural(count, noun);
}

/** Only recovery is called "Resolved": an alert that ended for another reason says nothing of health. */
function labelOf(notice: AlertNotice, event: keyof typeof EVENT_LABELS): string {
  return event === 'resolved' && !notice.recovered ? 'Closed' : EVENT_LABELS[event];
}

export function titleOf(notice: AlertNotice): string {
  const environment = notice.environment ? `[${notice.environment}] ` : '';
  if (notice.event === 'test') return `${environment}A test message from Spillway`;
  const [count, [first]] =
    notice.event === 'resolved'
      ? [notice.resolved, notice.resolvedAlerts]
      : [notice.firing, notice.alerts];
  const many = `${notice.truncated ? 'over ' : ''}${counted(notice, count)}`;
  const who = count > 1 ? many : first && subjectOf(first);
  const where = [who, notice.policy].filter(Boolean).join(' on ');
  return `[${labelOf(notice, notice.event)}] ${environment}${notice.rule!.name}${where && `: ${where}`}`;
}

function describe(notice: AlertNotice, alert: NamedAlert): string {
  const subject = subjectOf(alert) ?? `policy ${notice.policy}`;
  const heading = `${subject[0]!.toUpperCase()}${subject.slice(1)}`;
  if (alert.resolution !== null) {
    return `${heading}: ${ALERT_RESOLUTION_WORDS[alert.resolution]}. Last seen: ${alert.summary}.`;
  }
  const { advice } = alert;
  return [
    `${heading}: ${alert.summary}.`,
    alert.quota && `It resets at ${alert.quota.resetsAt.replace(/T(.{8}).*/, ' $1 UTC')}.`,
    alert.limit && `Limit: ${alert.limit}.`,
    advice?.summary,
    advice?.suggestion && `Suggested limit: ${advice.suggestion.words}.`,
  ]
    .filter(Boolean)
    .join('\n');
}

function footnotesOf(notice: AlertNotice): string[] {
  if (notice.event === 'test') return ['This channel works. No alert is firing because of this.'];
  const { event, firing, alerts, resolved, resolvedAlerts, silenced } = notice;
  const isClosing = event === 'resolved';
  const unnamed = isClosing ? resolved - resolvedAlerts.length : firing - alerts.length;
  return [
    isClosing && resolved === 0 && 'This channel no longer follows these alerts.',
    event === 'no-data' &&
      `Instances of ${notice.policy} no longer report, so it is not known to be healthy.`,
    unnamed > 0 && `Not named here: ${counted(notice, unnamed)}.`,
    !isClosing && resolved > 0 && `Ended since the last message: ${counted(notice, resolved)}.`,
    silenced > 0 && `Still firing under a silence: ${counted(notice, silenced)}.`,
  ].filter((note) => note !== false);
}

export function wordingOf(notice: AlertNotice): Wording {
  const alerts = notice.event === 'resolved' ? notice.resolvedAlerts : notice.alerts;
  return {
    title: titleOf(notice),
    paragraphs: alerts.map((alert) => ({ text: describe(notice, alert), url: alert.url })),
    footnotes: footnotesOf(notice),
  };
}

export function plainTextOf(notice: AlertNotice): string {
  const { paragraphs, footnotes } = wordingOf(notice);
  return [
    ...paragraphs.map(({ text, url }) => `${text}\n${url}`),
    [...footnotes, `All alerts: ${notice.url}`].join('\n'),
  ].join('\n\n');
}
