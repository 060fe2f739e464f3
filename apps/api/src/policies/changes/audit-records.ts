import { plural, type OverrideChange } from '@spillway/contracts';
import { ERASED_SUBJECT, type AuditRecord } from '../../audit';
import { keyOf, overrideOf } from '../catalog/logged-change';
import { asLayerChange } from '../catalog/override-stack';
import type { Draft, PolicyDraft } from './draft';

type Description = Omit<AuditRecord, 'actor' | 'reason' | 'version' | 'at'>;

function plainVerb({ before, after }: { before: object | null; after: object | null }): string {
  if (!before) return 'create';
  return after ? 'update' : 'delete';
}

/** How a change reads in the audit log: an entry for its customers, and one for each policy. */
export function* describeForAudit(draft: Draft): Generator<Description> {
  yield* describeCustomers(draft);
  for (const share of draft.policies) yield describePolicy(draft, share);
}

function describeCustomers({ verb, keyAction, customers }: Draft): Description[] {
  if (customers && keyAction) return [{ action: 'customer.erase', subject: '(erased customer)' }];
  const [first, second] = customers?.all ?? [];
  if (!first) return [];
  const entry = {
    action: `customer.${verb ?? plainVerb(first)}`,
    overrides: customers!.counts,
    reversible: true,
  } as const;
  if (second) return [{ ...entry, subject: plural(customers!.all.length, 'customer') }];
  return [{ ...entry, ...first, subject: keyOf(first), key: keyOf(first) }];
}

function describePolicy({ verb, keyAction }: Draft, share: PolicyDraft): Description {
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
