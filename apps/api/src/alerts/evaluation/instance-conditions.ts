import { durationMs, plural, windowInWords, type AlertCondition } from '@spillway/contracts';
import ms from 'ms';
import type { FleetInstance } from '../../fleet';
import type { Reading } from '../tracked-alert';
import type { Observation } from './findings';

export type InstanceCondition = Exclude<AlertCondition, { per: string }>;

export interface OutageCount {
  instanceId: string;
  policy: string;
  outageDecisions: number;
}

const elapsed = (elapsedMs: number): string => ms(Math.max(1000, elapsedMs), { long: true });

function behind(instance: FleetInstance, windowMs: number, nowMs: number): Reading | undefined {
  if (instance.lostAtMs !== null || instance.behindSinceMs === null) return undefined;
  const behindMs = nowMs - instance.behindSinceMs;
  if (behindMs < windowMs) return undefined;
  return {
    value: Math.round(behindMs / 1000),
    summary: `a change has gone unapplied for ${elapsed(behindMs)}`,
  };
}

function inOutage(
  instance: FleetInstance,
  decisions: number,
  rule: InstanceCondition,
  nowMs: number,
): Reading | undefined {
  const lostMs = nowMs - (instance.lostAtMs ?? -Infinity);
  if (lostMs < durationMs(rule.window)) {
    const summary =
      instance.status === 'refused'
        ? `was refused by the server ${elapsed(lostMs)} ago: ${instance.refusal}`
        : `lost its connection ${elapsed(lostMs)} ago, and has not come back`;
    return { value: decisions, summary };
  }
  if (decisions === 0) return undefined;
  const summary = `decided ${plural(decisions, 'call')} without the server in ${windowInWords(rule.window)}`;
  return { value: decisions, summary };
}

export function observeInstances(
  rule: InstanceCondition,
  instances: FleetInstance[],
  outages: OutageCount[],
  nowMs: number,
): Observation[] {
  const decisionsOf = new Map<string, number>();
  for (const { instanceId, policy, outageDecisions } of outages) {
    if ((rule.policy ?? policy) !== policy) continue;
    decisionsOf.set(instanceId, (decisionsOf.get(instanceId) ?? 0) + outageDecisions);
  }
  return instances
    .flatMap((instance) => {
      const reading =
        rule.kind === 'instance-behind'
          ? behind(instance, durationMs(rule.window), nowMs)
          : inOutage(instance, decisionsOf.get(instance.id) ?? 0, rule, nowMs);
      if (!reading) return [];
      return {
        policy: rule.policy ?? null,
        key: null,
        instance: {
          id: instance.id,
          name: `${instance.service} on ${instance.host}, pid ${instance.pid}`,
        },
        absence: false,
        ...reading,
        breached: true,
      };
    })
    .sort((a, b) => b.value - a.value);
}
