import { plural, type OverrideChange } from '@spillway/contracts';
import { ERASED_SUBJECT, type AuditRecord } from '../../audit';
import { overrideOf } from '../catalog/logged-change';
import { asLayerChange } from '../catalog/override-stack';
import type { Draft, PolicyDraft } from './draft';

type Description = Omit<AuditRecord, 'actor' | 'reason' | 'version' | 'at'>;

function plainVerb({ before, after }: { before: object | null; after: object | null }): string {
  if (!before) return 'create';
  return after ? 'update' : 'delete';
}

/** How one policy's share of a change reads in the audit log. */
export function describeForAudit({ verb, keyAction }: Draft, share: PolicyDraft): Description {
  const { name, before, after, overrides, counts } = share;
  const entry = {
    policy: name,
    overrides: overrides.length > 0 ? counts : undefined,
    reversible: verb !== 'expire' && !share.isEmpty,
  };
  if (keyAction?.verb === 'erase') return describeErasure(name);
  if (keyAction) {
    const { key } = keyAction;
    return {
      ...entry,
      ...soleOverrideIn(overrides),
      action: `key.${keyAction.verb}`,
      subject: key,
      key,
    };
  }
  if (share.editsPolicy) {
    return { ...entry, action: `policy.${verb ?? plainVerb(share)}`, subject: name, before, after };
  }
  const sides = soleOverrideIn(overrides);
  if (!sides)
    return {
      ...entry,
      action: `override.${verb ?? 'bulk'}`,
      subject: plural(overrides.length, 'override'),
    };
  const { key } = overrideOf(sides);
  return { ...entry, ...sides, action: `override.${verb ?? plainVerb(sides)}`, subject: key, key };
}

/** One that gains or loses its end is stored anew, but to people it is one override that changed. */
function soleOverrideIn([first, second, third]: OverrideChange[]): OverrideChange | undefined {
  if (!second) return first && asLayerChange(first);
  const [before, after] = [first!.before, second.after];
  const moves = !third && !first!.after && !second.before;
  return moves && before!.key === after!.key && before!.match === after!.match
    ? { before, after }
    : undefined;
}

export function describeErasure(policy: string): Description {
  return { action: 'key.erase', subject: ERASED_SUBJECT, policy };
}
