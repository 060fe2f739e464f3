import {
  envoyMatchInWords,
  limitInWords,
  durationMs,
  unitOf,
  type Policy,
  type Unit,
} from '@spillway/contracts';
import { formatCount, formatDuration, plural } from '../../ui/format';

/** "20 requests a second, bursts of up to 40, per customer, across the fleet." */
export function policyInWords(policy: Policy & { unit?: Unit }): string {
  const scope = policy.scope === 'fleet' ? 'across the fleet' : 'in each instance';
  return `${limitInWords(policy, unitOf(policy))}, per ${policy.keyedBy || 'key'}, ${scope}.`;
}

/** "At most 2 calls at once per key across the fleet." */
export function concurrencyInWords(policy: Policy): string | undefined {
  const { maxConcurrent, concurrencyScope = policy.scope } = policy;
  if (maxConcurrent === undefined) return undefined;
  return `At most ${plural(maxConcurrent, 'call')} at once per key ${concurrencyScope === 'fleet' ? 'across the fleet' : 'in each instance'}.`;
}

const OUTAGES: Record<Policy['onOutage'], string> = {
  share: 'enforces its share of the limit',
  allow: 'admits every call',
  deny: 'rejects every call',
};

/** The rest of what a policy does, a sentence each. */
export function behaviourInWords(policy: Policy & { unit?: Unit }): string[] {
  const { mode, parent } = policy;
  if (mode === 'off') return ['The policy is off: every call is admitted.'];
  const whenEmpty =
    policy.whenEmpty === 'wait'
      ? `A call over the limit waits up to ${formatDuration(durationMs(policy.maxWait))}, in a queue of at most ${formatCount(policy.maxQueue)}.`
      : 'A call over the limit is rejected.';
  return [
    mode === 'shadow'
      ? 'Every call is admitted; those over the limit are only counted.'
      : whenEmpty,
    policy.envoy && `It limits Envoy’s descriptors ${envoyMatchInWords(policy.envoy)}.`,
    parent && `Each call also charges key ${parent.key} of ${parent.policy}.`,
    concurrencyInWords(policy),
    mode === 'enforce' &&
      policy.scope === 'fleet' &&
      `Cut off from the server, an instance ${OUTAGES[policy.onOutage]}.`,
  ].filter((sentence) => typeof sentence === 'string');
}
