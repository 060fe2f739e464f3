import type { NamedAlert, AlertNotice } from '../notices/notice';

export const AWKWARD_KEYS = [
  '=1+1',
  '<b>x</b>',
  '<!channel>',
  '__proto__',
  'a"b/c\\d',
  'line\r\nBcc: x@example.com',
  'nul\0',
  'half\ud83d',
];

export const namedAlert = (key: string, more: Partial<NamedAlert> = {}): NamedAlert => ({
  key,
  instance: null,
  value: 76,
  summary: '76 of 100 calls rejected in 5 minutes',
  limit: '20 a second, bursts of up to 40',
  advice: {
    cause: 'burst-too-small',
    summary: 'The burst is too small.',
    suggestion: { capacity: 90, refill: 20, per: '1s', words: '20 a second, bursts of up to 90' },
  },
  resolution: null,
  url: `https://limits.example/key/?${new URLSearchParams({ policy: 'api', key })}`,
  ...more,
});

export const noticeAbout = (keys: string[], more: Partial<AlertNotice> = {}): AlertNotice => ({
  event: 'firing',
  group: 'rule-1/api',
  at: new Date().toISOString(),
  since: new Date(Date.now() - 60_000).toISOString(),
  rule: { id: 'rule-1', name: 'Many rejections', kind: 'rejections', severity: 'critical' },
  formerRules: [],
  policy: 'api',
  firing: keys.length,
  alerts: keys.map((key) => namedAlert(key)),
  truncated: false,
  silenced: 0,
  recovered: false,
  resolved: 0,
  resolvedAlerts: [],
  url: 'https://limits.example/alerts/',
  ...more,
});

export const resolutionOf = (key: string): AlertNotice =>
  noticeAbout([], {
    event: 'resolved',
    resolved: 1,
    recovered: true,
    resolvedAlerts: [namedAlert(key, { resolution: 'recovered' })],
  });
