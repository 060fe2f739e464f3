import {
  alertRuleInputSchema,
  type AlertKind,
  type AlertRule,
  type AlertRuleInput,
  type AlertSeverity,
} from '@spillway/contracts';
import type { ZodSafeParseResult } from 'zod';
import { typedDecimal, typedNumber } from '../../../ui/form';

interface KindForm {
  label: string;
  window: string;
  /** A share is typed as a percentage. */
  threshold?: { label: string; initial: string; isShare?: boolean };
  floor?: { field: 'minCalls' | 'minRejections'; label: string };
}

export const KINDS: Record<AlertKind, KindForm> = {
  exhausted: {
    label: 'Frequently exhausted',
    window: '10m',
    threshold: { label: 'Minutes exhausted', initial: '5' },
  },
  rejections: {
    label: 'Many rejections',
    window: '5m',
    threshold: { label: 'Calls rejected', initial: '100' },
  },
  'rejection-share': {
    label: 'A high share rejected',
    window: '5m',
    threshold: { label: 'Share rejected (%)', initial: '10', isShare: true },
    floor: { field: 'minCalls', label: 'Out of at least' },
  },
  wait: { label: 'Long waits', window: '5m', threshold: { label: 'Wait (ms)', initial: '500' } },
  'near-limit': {
    label: 'Nearing the limit',
    window: '5m',
    threshold: { label: 'Bucket used (%)', initial: '80', isShare: true },
  },
  quota: {
    label: 'A share of a quota is used',
    window: '5m',
    threshold: { label: 'Quota used (%)', initial: '80', isShare: true },
  },
  'jump-after-change': {
    label: 'Rejections jump after a change',
    window: '5m',
    threshold: { label: 'Times as often', initial: '3' },
    floor: { field: 'minRejections', label: 'Least rejections' },
  },
  'instance-behind': { label: 'An instance is out of date', window: '30s' },
  'instance-outage': { label: 'An instance is in outage', window: '5m' },
};

export interface RuleDraft {
  name: string;
  kind: AlertKind;
  policy: string;
  watch: 'keys' | 'key' | 'prefix' | 'policy';
  key: string;
  threshold: string;
  window: string;
  percentile: string;
  floor: string;
  severity: AlertSeverity;
  channelIds: string[];
  for: string;
  clearAfter: string;
  groupEvery: string;
  repeatEvery: string;
  onNoData: 'hold' | 'fire';
  enabled: boolean;
  reason: string;
}

/** The fields that change their meaning with the kind. */
export function startOfKind(kind: AlertKind): Pick<RuleDraft, 'kind' | 'threshold' | 'window'> {
  return { kind, threshold: KINDS[kind].threshold?.initial ?? '', window: KINDS[kind].window };
}

const BLANK: RuleDraft = {
  ...startOfKind('exhausted'),
  name: '',
  policy: '',
  watch: 'keys',
  key: '',
  percentile: '95',
  floor: '20',
  severity: 'warning',
  channelIds: [],
  for: '',
  clearAfter: '',
  groupEvery: '1m',
  repeatEvery: '4h',
  onNoData: 'hold',
  enabled: true,
  reason: '',
};

export const inputOf = ({ id, version, status, ...input }: AlertRule): AlertRuleInput => input;

/** Without the noise of binary fractions: 0.07 is 7%, not 7.000000000000001%. */
const tidy = (value: number): number => Number(value.toPrecision(12));

export function draftOfRule(rule: AlertRule | undefined): RuleDraft {
  if (!rule) return BLANK;
  const { policy = '', for: pendingFor = '', clearAfter = '' } = rule;
  const { name, kind, window, severity, channelIds, groupEvery, repeatEvery, enabled } = rule;
  const draft = {
    ...BLANK,
    name,
    kind,
    policy,
    window,
    severity,
    channelIds,
    for: pendingFor,
    clearAfter,
    groupEvery,
    repeatEvery,
    enabled,
  };
  if (!('per' in rule)) return draft;
  const picked = rule.key !== undefined ? 'key' : rule.keyPrefix !== undefined ? 'prefix' : 'keys';
  return {
    ...draft,
    watch: rule.per === 'policy' ? 'policy' : picked,
    key: rule.key ?? rule.keyPrefix ?? '',
    threshold: String(KINDS[kind].threshold?.isShare ? tidy(rule.threshold * 100) : rule.threshold),
    percentile: 'percentile' in rule ? String(rule.percentile) : BLANK.percentile,
    floor: String(
      'minCalls' in rule
        ? rule.minCalls
        : 'minRejections' in rule
          ? rule.minRejections
          : BLANK.floor,
    ),
    onNoData: rule.onNoData,
  };
}

/** A quota rule has none, and what is left in the hidden fields must not count. */
const NO_TIMING = {
  for: undefined,
  clearAfter: undefined,
  groupEvery: undefined,
  repeatEvery: undefined,
  onNoData: undefined,
};

function usageFields(draft: RuleDraft): object | undefined {
  const { threshold, floor } = KINDS[draft.kind];
  if (!threshold) return undefined;
  const typed = typedDecimal(draft.threshold.replace(/%\s*$/, '')) ?? NaN;
  return {
    threshold: threshold.isShare ? tidy(typed / 100) : typed,
    per: draft.watch === 'policy' ? 'policy' : 'key',
    key: draft.watch === 'key' ? draft.key : undefined,
    keyPrefix: draft.watch === 'prefix' ? draft.key : undefined,
    onNoData: draft.onNoData,
    ...(draft.kind === 'quota' && NO_TIMING),
    ...(floor && { [floor.field]: typedNumber(draft.floor) }),
    ...(draft.kind === 'wait' && { percentile: Number(draft.percentile) }),
  };
}

export function parseRule(draft: RuleDraft): ZodSafeParseResult<AlertRuleInput> {
  const { kind, window, severity, channelIds, groupEvery, repeatEvery, enabled } = draft;
  const parsed = alertRuleInputSchema.safeParse({
    name: draft.name.trim() || KINDS[kind].label,
    kind,
    policy: draft.policy || undefined,
    window,
    severity,
    channelIds,
    for: draft.for.trim() || undefined,
    clearAfter: draft.clearAfter.trim() || undefined,
    groupEvery,
    repeatEvery,
    enabled,
    ...usageFields(draft),
  });
  const badShare = parsed.error?.issues.find(({ path }) => path[0] === 'threshold');
  if (badShare && KINDS[kind].threshold?.isShare) {
    // The schema's own words ask for a share from 0 to 1.
    Object.assign(badShare, { message: 'must be above 0 and at most 100' });
  }
  return parsed;
}
