import { durationMs, MAX_ALERTS_PER_RULE } from '@spillway/contracts';
import type { StoredChannel } from '../channels/channels.store';
import { SENDERS } from '../channels/senders';
import type { AlertGroupState } from '../evaluation/round';
import { headingOf, type StoredRule } from '../rules/rules.store';
import { isClosingDue, whatIsDue, type ThreadProgress } from './schedule';
import { differenceOf, sameHeading, type RuleHeading, type Thread, type Told } from './thread';

/** How many ended alerts are remembered for a channel that is down. */
const MAX_ENDED_IDS = 2 * MAX_ALERTS_PER_RULE;
const MAX_FORMER_HEADINGS = 20;

export interface ThreadStep {
  /** `note` stores the thread with no message, and `forget` deletes it. */
  action: 'update' | 'renewal' | 'closing' | 'note' | 'forget';
  /** As it is after the step. */
  thread: Thread;
  group?: AlertGroupState;
}

/** What to send each channel of a rule, now that the rule has these groups of alerts. */
export function planMessages(
  rule: StoredRule,
  groups: ReadonlyMap<string | null, AlertGroupState>,
  threads: Thread[],
  channels: StoredChannel[],
  nowMs: number,
): ThreadStep[] {
  const heading = headingOf(rule);
  const groupEveryMs = durationMs(rule.condition.groupEvery);
  const repeatEveryMs = durationMs(rule.condition.repeatEvery);

  function stepOf(
    policy: string | null,
    channel: StoredChannel,
    thread?: Thread,
  ): ThreadStep | undefined {
    const group = groups.get(policy);
    if (!group?.audible) return thread && stepWhenAllQuiet(thread, channel, group, nowMs);
    const progress = thread && progressOf(thread, channel, heading, group);
    const { renewEveryMs } = SENDERS[channel.config.type];
    const action = whatIsDue(group, progress, { nowMs, groupEveryMs, repeatEveryMs, renewEveryMs });
    if (!action) return thread && noteSilences(thread, progress!);
    const known = [...group.statuses].filter(
      ([id, status]) => status !== 'silenced' || thread?.told.alerts[id],
    );
    const told = {
      heading,
      isOpen: true,
      alerts: Object.fromEntries(known),
      ...retractionsOf(thread, progress?.difference.endedIds ?? [], heading),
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
export function planClosings(
  rules: StoredRule[],
  threads: Thread[],
  channels: StoredChannel[],
  nowMs: number,
): ThreadStep[] {
  const followers = new Map(
    rules
      .filter(({ condition }) => condition.enabled && condition.kind !== 'quota')
      .map(({ id, channelIds }) => [id, channelIds]),
  );
  return threads.flatMap((thread): ThreadStep | [] => {
    if (followers.get(thread.ruleId)?.includes(thread.channelId)) return [];
    const channel = channels.find(({ id }) => id === thread.channelId);
    if (!channel) return [];
    // Nobody can fix a retired channel, so there is nothing to wait for.
    const hasFailed = !thread.told.isOpen && thread.message?.state === 'failed';
    if (channel.retired && (hasFailed || channel.disabled)) return { action: 'forget', thread };
    return channel.disabled ? [] : (stepWhenAllQuiet(thread, channel, undefined, nowMs) ?? []);
  });
}

function stepWhenAllQuiet(
  thread: Thread,
  channel: StoredChannel,
  group: AlertGroupState | undefined,
  nowMs: number,
): ThreadStep | undefined {
  const { heading, isOpen } = thread.told;
  if (!isOpen && thread.message?.state === 'delivered') return { action: 'forget', thread };
  const progress = progressOf(thread, channel, heading, group);
  if (!isClosingDue(progress)) return noteSilences(thread, progress);
  const told = {
    heading,
    isOpen: false,
    alerts: {},
    ...retractionsOf(thread, progress.difference.endedIds, heading),
  };
  return { action: 'closing', group, thread: { ...thread, told, sentAtMs: nowMs } };
}

function progressOf(
  { told, sentAtMs, message }: Thread,
  channel: StoredChannel,
  heading: RuleHeading,
  group: AlertGroupState | undefined,
): ThreadProgress {
  const isLost =
    message === null ||
    message.state === 'superseded' ||
    (message.state === 'failed' && channel.promisingAtMs >= sentAtMs);
  const difference = differenceOf(told, heading, group?.statuses ?? new Map());
  return { told, sentAtMs, isLost, difference };
}

/** Records that these alerts are silenced: their end then sends no message, and the end of the silence does. */
function noteSilences(
  thread: Thread,
  { told, difference }: ThreadProgress,
): ThreadStep | undefined {
  const unnoted = difference.silencedIds.filter((id) => told.alerts[id] !== 'silenced');
  if (unnoted.length === 0) return undefined;
  const alerts = { ...told.alerts };
  for (const id of unnoted) alerts[id] = 'silenced';
  return { action: 'note', thread: { ...thread, told: { ...told, alerts } } };
}

function retractionsOf(
  thread: Thread | undefined,
  endedIds: string[],
  heading: RuleHeading,
): Pick<Told, 'endedIds' | 'formerHeadings'> {
  if (!thread) return { endedIds, formerHeadings: [] };
  const owed = thread.message?.state === 'delivered' ? undefined : thread.told;
  const shown = owed || thread.told.isOpen ? [thread.told.heading] : [];
  return {
    endedIds: [...(owed?.endedIds ?? []), ...endedIds].slice(0, MAX_ENDED_IDS),
    formerHeadings: [...(owed?.formerHeadings ?? []), ...shown]
      .filter((former) => !sameHeading(former, heading))
      .slice(-MAX_FORMER_HEADINGS),
  };
}
