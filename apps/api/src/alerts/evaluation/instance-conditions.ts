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

function behind(member: FleetInstance, windowMs: number, nowMs: number): Reading | undefined {
  if (member.lostAtMs !== null || member.behindSinceMs === null) return undefined;
  const behindMs = nowMs - member.behindSinceMs;
  if (behindMs < windowMs) return undefined;
  return {
    value: Math.round(behindMs / 1000),
    summary: `a change has gone unapplied for ${elapsed(behindMs)}`,
  };
}

function inOutage(
  member: FleetInstance,
  decisions: number,
  rule: InstanceCondition,
  nowMs: number,
): Reading | undefined {
  const lostMs = nowMs - (member.lostAtMs ?? -Infinity);
  if (lostMs < durationMs(rule.window)) {
    const summary =
      member.status === 'refused'
        ? `was refused by the server ${elapsed(lostMs)} ago: ${member.refusal}`
        : `lost its connection ${elapsed(lostMs)} ago, and has not come back`;
    return { value: decisions, summary };
  }
  if (decisions === 0) return undefined;
  const summary = `decided ${plural(decisions, 'call')} without the server in ${windowInWords(rule.window)}`;
  return { value: decisions, summary };
}

export function observeInstances(
  rule: InstanceCondition,
  members: FleetInstance[],
  outages: OutageCount[],
  nowMs: number,
): Observation[] {
  const decisionsOf = new Map<string, number>();
  for (const { instanceId, policy, outageDecisions } of outages) {
    if ((rule.policy ?? policy) !== policy) continue;
    decisionsOf.set(instanceId, (decisionsOf.get(instanceId) ?? 0) + outageDecisions);
  }
  return members
    .flatMap((member) => {
      const reading =
        rule.kind === 'instance-behind'
          ? behind(member, durationMs(rule.window), nowMs)
          : inOutage(member, decisionsOf.get(member.id) ?? 0, rule, nowMs);
      if (!reading) return [];
      const instance = {
        id: member.id,
        name: `${member.service} on ${member.host}, pid ${member.pid}`,
      };
      return {
        policy: rule.policy ?? null,
        key: null,
        instance,
        absence: false,
        ...reading,
        breached: true,
      };
    })
    .sort((a, b) => b.value - a.value);
}
