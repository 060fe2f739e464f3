import {
  durationMs,
  formatCount,
  inMinutesOf,
  MAX_ALERTS_PER_RULE,
  percentInWords,
  windowInWords,
  type UsageCondition,
} from '@spillway/contracts';
import { visitAll } from '../../platform';
import { type CatalogState } from '../../policies';
import type { Measured, MeasureQuery } from '../../usage';
import { subjectId, type AlertTarget } from '../tracked-alert';
import { CLEARS_UNDER, type Observation } from './findings';
import type { OpenAlerts } from './round';

/** Going from no rejections to one call in a thousand is no jump. */
const MIN_BASELINE = 0.01;
/** One more than a rule tracks, which shows that there are more. */
const MAX_ROWS = MAX_ALERTS_PER_RULE + 1;

const MINUTE_MS = 60_000;
/** A minute's last calls must be reported, and seen by one evaluation, before the window moves on. */
const MINUTE_SETTLES_MS = 10_000;
const startOfMinute = (epochMs: number): number => epochMs - (epochMs % MINUTE_MS);

export type MeasureUsage = (query: MeasureQuery) => Promise<Measured[]>;

type Jump = Extract<UsageCondition, { kind: 'jump-after-change' }>;
type Level = Exclude<UsageCondition, Jump>;

const MEASURES = {
  exhausted: 'exhaustedMinutes',
  rejections: 'rejected',
  'rejection-share': 'rejectedShare',
  wait: 'waitMs',
  'near-limit': 'peakUse',
} as const;

const subjectOf = ({ policy, key }: Measured): AlertTarget => ({
  policy,
  key,
  instance: null,
  absence: false,
});

function summaryOf(rule: Level, window: string, row: Measured): string {
  const { value, calls, rejected, waited } = row;
  const rejections = `${formatCount(rejected)} of ${formatCount(calls)} calls rejected`;
  const delays = `${formatCount(waited)} of ${formatCount(calls)} calls delayed`;
  const effect = waited > rejected ? delays : rejections;
  switch (rule.kind) {
    case 'exhausted':
      return `exhausted ${inMinutesOf(value, rule.window)}, ${effect}`;
    case 'rejections':
    case 'rejection-share':
      return `${rejections} (${percentInWords(rejected / calls)}) in ${window}`;
    case 'wait':
      return `waits of ${formatCount(value)} ms at p${rule.percentile} over ${window}`;
    case 'near-limit':
      return `${percentInWords(value)} of the bucket used at the peak of ${window}, ${effect}`;
  }
}

/** "The last 10 minutes" are ten clock minutes, where a sliding window would touch eleven. */
function spanOf(rule: Level, nowMs: number): { fromMs: number; toMs: number } {
  const windowMs = durationMs(rule.window);
  if (rule.kind !== 'exhausted') return { fromMs: nowMs - windowMs, toMs: nowMs };
  const endMs = startOfMinute(nowMs - MINUTE_SETTLES_MS) + MINUTE_MS;
  return { fromMs: endMs - windowMs, toMs: Math.min(nowMs, endMs) };
}

export async function observeLevel(
  measure: MeasureUsage,
  rule: Level,
  nowMs: number,
): Promise<Observation[]> {
  const { per, policy, key, keyPrefix } = rule;
  // A threshold of 0 rejections means "any", not "even none".
  const threshold = rule.kind === 'rejections' ? Math.max(1, rule.threshold) : rule.threshold;
  const minCalls = 'minCalls' in rule ? rule.minCalls : 0;
  const rows = await measure({
    per,
    policy,
    key,
    keyPrefix,
    ...spanOf(rule, nowMs),
    measure: MEASURES[rule.kind],
    percentile: 'percentile' in rule ? rule.percentile : undefined,
    minCalls: Math.ceil(minCalls * CLEARS_UNDER),
    atLeast: threshold * CLEARS_UNDER,
    limit: MAX_ROWS,
  });
  const window = windowInWords(rule.window);
  const observations: Observation[] = [];
  await visitAll(rows, (row) =>
    observations.push({
      policy: row.policy,
      key: row.key,
      instance: null,
      absence: false,
      value: row.value,
      summary: summaryOf(rule, window, row),
      plan: row.plan,
      breached: row.value >= threshold && row.calls >= minCalls,
    }),
  );
  return observations;
}

/**
 * Compares the share rejected since a policy's last change with the window before it. An alert keeps
 * its baseline, so it ends when rejections fall, and not merely because the change grows old.
 */
export async function observeJump(
  measure: MeasureUsage,
  rule: Jump,
  open: OpenAlerts,
  catalog: CatalogState,
  nowMs: number,
): Promise<Observation[]> {
  const { per, key, keyPrefix, threshold, minRejections } = rule;
  const windowMs = durationMs(rule.window);
  const alerting = new Set([...open.values()].map(({ policy }) => policy));
  const observations: Observation[] = [];

  for (const {
    policy: { name: policy },
    changedAtMs,
  } of catalog.all()) {
    const isRecent = nowMs - changedAtMs < windowMs;
    if ((rule.policy ?? policy) !== policy || !(isRecent || alerting.has(policy))) continue;
    const query = {
      per,
      policy,
      key,
      keyPrefix,
      measure: 'rejectedShare',
      minCalls: 1,
      limit: MAX_ROWS,
    } as const;
    const after = await measure({
      ...query,
      // The replica that dated the change may have a clock ahead of this one's.
      fromMs: Math.max(Math.min(changedAtMs, nowMs - 1), nowMs - windowMs),
      toMs: nowMs,
      atLeast: Math.min(1, MIN_BASELINE * threshold) * CLEARS_UNDER,
    });
    if (after.length === 0) continue;
    const keys = per === 'key' ? after.map((row) => row.key!) : undefined;
    // Long spans are widened to whole minutes, which must not reach past the change.
    const toMs = windowMs > 5 * MINUTE_MS ? startOfMinute(changedAtMs) : changedAtMs - 1000;
    const before = isRecent
      ? await measure({ ...query, keys, fromMs: toMs - windowMs, toMs, atLeast: 0 })
      : [];
    const sharesBefore = new Map(before.map((row) => [row.key, row.value]));

    await visitAll(after, (row) => {
      const baseline = open.get(subjectId(subjectOf(row)))?.baseline ?? sharesBefore.get(row.key);
      if (baseline === undefined) return;
      const value = row.value / Math.max(baseline, MIN_BASELINE);
      if (value < threshold * CLEARS_UNDER) return;
      observations.push({
        ...subjectOf(row),
        value,
        summary: `${percentInWords(row.value)} of calls rejected after a change, up from ${percentInWords(baseline)}`,
        plan: row.plan,
        baseline,
        breached: value >= threshold && row.rejected >= minRejections,
      });
    });
  }
  return observations.sort((a, b) => b.value - a.value);
}

/**
 * The open alerts whose keys have had no calls at all since an instance of their policy was lost.
 * That instance may still be rejecting them, so their silence is no recovery.
 */
export async function alertsWithoutReports(
  measure: MeasureUsage,
  rule: UsageCondition,
  open: OpenAlerts,
  lostAtMs: ReadonlyMap<string, number>,
  nowMs: number,
): Promise<Set<string>> {
  const withoutReports = new Set<string>();
  if (lostAtMs.size === 0 || rule.per === 'policy') return withoutReports;
  const windowMs = durationMs(rule.window);
  const keys: string[] = [];
  await visitAll(open, ([id, { policy, key, startedAtMs }]) => {
    if (key === null || (lostAtMs.get(policy!) ?? -Infinity) < startedAtMs - windowMs) return;
    withoutReports.add(id);
    keys.push(key);
  });
  if (keys.length === 0) return withoutReports;
  const heard = await measure({
    per: 'key',
    policy: rule.policy,
    keys,
    fromMs: nowMs - windowMs,
    toMs: nowMs,
    measure: 'rejected',
    minCalls: 1,
    atLeast: 0,
    limit: 2 * MAX_ROWS,
  });
  await visitAll(heard, (row) => withoutReports.delete(subjectId(subjectOf(row))));
  return withoutReports;
}
