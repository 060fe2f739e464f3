import type { AuditEntry, Override, User } from '@spillway/contracts';
import { summariseChanges } from '../../ui/diff';
import { describeCounts, ownFields } from './override-changes';

const PHRASES: Record<string, string> = {
  'policy.declare': 'declared policy',
  'policy.apply': 'applied a file to policy',
  'customer.import': 'imported',
  'customer.rollback': 'rolled back',
  'customer.erase': 'erased a customer',
  'config.manage': 'put a file in charge of',
  'config.release': 'ended a file’s management of',
  'key.block': 'blocked',
  'key.unblock': 'unblocked',
  'key.refill': 'refilled',
  'key.resume': 'lifted the pause of',
  'silence.create': 'silenced alerts of',
  'silence.end': 'ended the silence of',
  'key.erase': 'erased a key of',
  'user.set-up': 'created the first admin,',
  'user.issue-sign-in-link': 'made a sign-in link for',
  'user.reset-password': 'reset the password of',
  'user.change-password': 'changed the password of',
  'user.use-link': 'used the link for',
  'user.join': 'first used single sign-on, with the account',
  'user.follow-provider': 'signed in, and the provider changed',
  'user.set-password': 'chose a password for',
};

const VERBS: Record<string, string> = {
  create: 'created',
  update: 'changed',
  delete: 'deleted',
  rollback: 'rolled back',
  apply: 'applied a file to',
  invite: 'invited',
  remove: 'removed',
  revoke: 'revoked',
};

/** The calls that change overrides in numbers. */
const MEANS: Record<string, { ofMany: string; ofOne: string }> = {
  'override.import': { ofMany: 'imported overrides into', ofOne: 'by an import' },
  'override.apply': { ofMany: 'applied a file to the overrides of', ofOne: 'by a file' },
  'override.rollback': { ofMany: 'rolled back overrides of', ofOne: 'by a rollback' },
};

function kindOf({ expiresAt, capacity, noteOnly }: Override): string {
  if (noteOnly) return 'note';
  if (!expiresAt) return 'override';
  return capacity === 0 ? 'block' : 'temporary override';
}

/** It goes by what became of the overrides, since one call can add, change or remove them. */
function overrideActionInWords({ action, overrides, ...entry }: AuditEntry): string {
  const [before, after] = [entry.before, entry.after] as (Override | null)[];
  const ends = action === 'override.expire';
  if (after) {
    const kind = kindOf(before ?? after);
    return before
      ? `changed the ${kind} for`
      : `added ${kind === 'override' ? 'an' : 'a'} ${kind} for`;
  }
  if (before) return `${ends ? 'ended' : 'removed'} the ${kindOf(before)} for`;
  if (MEANS[action]) return MEANS[action].ofMany;
  const { created = 0, updated = 0, deleted = 0 } = overrides ?? {};
  const some = (noun: string): string =>
    created + updated + deleted === 1 ? `${noun === 'override' ? 'an' : 'a'} ${noun}` : `${noun}s`;
  if (ends) return `ended ${some('temporary override')} of`;
  if (created + updated === 0) return `removed ${some('override')} from`;
  return updated + deleted === 0
    ? `added ${some('override')} to`
    : `changed ${some('override')} of`;
}

/** What the actor did, to be followed by the subject's name. */
export function actionInWords(entry: AuditEntry): string {
  const { action, subjectType } = entry;
  if (subjectType === 'override') return overrideActionInWords(entry);
  const verb = action.slice(subjectType.length + 1);
  const noun = subjectType.replaceAll('-', ' ');
  return PHRASES[action] ?? (VERBS[verb] ? `${VERBS[verb]} ${noun}` : `${action}:`);
}

export const subjectOf = (entry: AuditEntry): string =>
  (entry.action === 'customer.erase' ? '' : entry.key) ??
  (['override', 'key'].includes(entry.subjectType) ? entry.policy : null) ??
  entry.subject;

/** "in api · capacity 40 → 80", or "3 added, 1 removed". Empty where the action says it all. */
export function changeInBrief(entry: AuditEntry): string {
  const { action, policy, key } = entry;
  const place = key === null ? [] : [policy && `in ${policy}`, MEANS[action]?.ofOne];
  return [...place, fieldsInBrief(entry)].filter(Boolean).join(' · ');
}

function fieldsInBrief({ subjectType, before, after, overrides, key }: AuditEntry): string {
  if (subjectType === 'user' && after && !before) return `as ${(after as User).role}`;
  if (subjectType === 'policy' && after) {
    const fields = before && summariseChanges(before, after);
    return [fields, overrides && `overrides: ${describeCounts(overrides)}`]
      .filter(Boolean)
      .join(' · ');
  }
  if (subjectType !== 'override' && subjectType !== 'key')
    return before && after
      ? summariseChanges(before, after)
      : briefCounts(before || key !== null ? null : overrides);
  if (key === null) return briefCounts(overrides);
  if (!after) return '';
  const { capacity, refill, per, plan, expiresAt } = after as Override;
  if (subjectType === 'key') return summariseChanges({}, { expiresAt });
  return before
    ? summariseChanges(ownFields(before as Override), ownFields(after as Override))
    : summariseChanges({}, { capacity, refill, per, plan, expiresAt }, 4);
}

const briefCounts = (counts: AuditEntry['overrides']): string =>
  counts ? describeCounts(counts) : '';

/** The `subjectType` of the entries that change a limit or a bucket. */
export const LIMIT_SUBJECTS = 'policy,override,key,customer';
