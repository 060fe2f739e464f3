import { durationMs, MAX_ALERTS_PER_RULE } from '@spillway/contracts';
import type { StoredChannel } from '../channels/channels.store';
import { SENDERS } from '../channels/senders';
import type { Group } from '../evaluation/round';
import { headingOf, type StoredRule } from '../rules/rules.store';
import { isClosingDue, whatIsDue, type Progress } from './schedule';
import { differenceOf, sameHeading, type Heading, type Thread, type Told } from './thread';

/** What a channel that stays down is still told has ended, when it comes back. */
const MOST_ENDED = 2 * MAX_ALERTS_PER_RULE;
const MOST_FORMER_HEADINGS = 20;

export interface Step {
  /** `note` stores the thread with no message, and `forget` deletes it. */
  action: 'update' | 'renewal' | 'closing' | 'note' | 'forget';
  /** As it is after the step. */
  thread: Thread;
  group?: Group;
}

/** What each channel of a rule must hear, now that the rule has these groups of alerts. */
export function planMessages(
  rule: StoredRule,
  groups: ReadonlyMap<string | null, Group>,
  threads: Thread[],
  channels: StoredChannel[],
  nowMs: number,
): Step[] {
  const heading = headingOf(rule);
  const groupEveryMs = durationMs(rule.condition.groupEvery);
  const repeatEveryMs = durationMs(rule.condition.repeatEvery);

  function stepOf(
    policy: string | null,
    channel: StoredChannel,
    thread?: Thread,
  ): Step | undefined {
    const group = groups.get(policy);
    if (!group?.audible) return thread && stepWithoutAudible(thread, channel, group, nowMs);
    const progress = thread && progressOf(thread, channel, heading, group);
    const { renewEveryMs } = SENDERS[channel.config.type];
    const action = whatIsDue(group, progress, { nowMs, groupEveryMs, repeatEveryMs, renewEveryMs });
    if (!action) return thread && noteSilences(thread, progress!);
    const known = [...group.standings].filter(
      ([id, standing]) => standing !== 'silenced' || thread?.told.alerts[id],
    );
    const told = {
      heading,
      isOpen: true,
      alerts: Object.fromEntries(known),
      ...takenBack(thread, progress?.difference.endedIds ?? [], heading),
    };
    const sinceMs = thread?.told.isOpen ? thread.sinceMs : group.firstFiredAtMs;
    const id = { ruleId: rule.id, policy, channelId: channel.id };
    return { action, group, thread: { ...id, told, sinceMs, sentAtMs: nowMs, message: null } };
  }

  return channels
    .filter(({ id, disabled }) => rule.channelIds.includes(id) && !disabled)
    .flatMap((channel) => {
      const own = threads.filter(
        (each) => each.ruleId === rule.id && each.channelId === channel.id,
      );
      const byPolicy = new Map(own.map((thread) => [thread.policy, thread]));
      return [...new Set([...byPolicy.keys(), ...groups.keys()])].flatMap(
        (policy) => stepOf(policy, channel, byPolicy.get(policy)) ?? [],
      );
    });
}

/** To a channel that no longer follows a rule, for whatever reason, that rule has no alerts. */
export function planFarewells(
  rules: StoredRule[],
  threads: Thread[],
  channels: StoredChannel[],
  nowMs: number,
): Step[] {
  const followers = new Map(
    rules
      .filter(({ condition }) => condition.enabled && condition.kind !== 'quota')
      .map(({ id, channelIds }) => [id, channelIds]),
  );
  return threads.flatMap((thread): Step | [] => {
    if (followers.get(thread.ruleId)?.includes(thread.channelId)) return [];
    const channel = channels.find(({ id }) => id === thread.channelId);
    if (!channel) return [];
    // Nobody can mend a retired channel, so there is nothing to wait for.
    const hasFailed = !thread.told.isOpen && thread.message?.state === 'failed';
    if (channel.retired && (hasFailed || channel.disabled)) return { action: 'forget', thread };
    return channel.disabled ? [] : (stepWithoutAudible(thread, channel, undefined, nowMs) ?? []);
  });
}

function stepWithoutAudible(
  thread: Thread,
  channel: StoredChannel,
  group: Group | undefined,
  nowMs: number,
): Step | undefined {
  const { heading, isOpen } = thread.told;
  if (!isOpen && thread.message?.state === 'delivered') return { action: 'forget', thread };
  const progress = progressOf(thread, channel, heading, group);
  if (!isClosingDue(progress)) return noteSilences(thread, progress);
  const told = {
    heading,
    isOpen: false,
    alerts: {},
    ...takenBack(thread, progress.difference.endedIds, heading),
  };
  return { action: 'closing', group, thread: { ...thread, told, sentAtMs: nowMs } };
}

function progressOf(
  { told, sentAtMs, message }: Thread,
  channel: StoredChannel,
  heading: Heading,
  group: Group | undefined,
): Progress {
  const isLost =
    message === null ||
    message.state === 'superseded' ||
    (message.state === 'failed' && channel.promisingAtMs >= sentAtMs);
  const difference = differenceOf(told, heading, group?.standings ?? new Map());
  return { told, sentAtMs, isLost, difference };
}

/** So that the end of these alerts is no news, and the end of their silence is. */
function noteSilences(thread: Thread, { told, difference }: Progress): Step | undefined {
  const unnoted = difference.silencedIds.filter((id) => told.alerts[id] !== 'silenced');
  if (unnoted.length === 0) return undefined;
  const alerts = { ...told.alerts };
  for (const id of unnoted) alerts[id] = 'silenced';
  return { action: 'note', thread: { ...thread, told: { ...told, alerts } } };
}

function takenBack(
  thread: Thread | undefined,
  endedIds: string[],
  heading: Heading,
): Pick<Told, 'endedIds' | 'formerHeadings'> {
  if (!thread) return { endedIds, formerHeadings: [] };
  const owed = thread.message?.state === 'delivered' ? undefined : thread.told;
  const standing = owed || thread.told.isOpen ? [thread.told.heading] : [];
  return {
    endedIds: [...(owed?.endedIds ?? []), ...endedIds].slice(0, MOST_ENDED),
    formerHeadings: [...(owed?.formerHeadings ?? []), ...standing]
      .filter((former) => !sameHeading(former, heading))
      .slice(-MOST_FORMER_HEADINGS),
  };
}
