import { Injectable } from '@nestjs/common';
import {
  MAX_OVERRIDES_PER_POLICY,
  MAX_POLICIES,
  parentFault,
  planOf,
  plural,
  policyFaults,
  type FieldError,
  type Policy,
} from '@spillway/contracts';
import { isHashedKey } from '@spillway/contracts/keys';
import { assertMayUsePolicy, SYSTEM_ACTOR, type Actor } from '../../access';
import { nextSlice, Problem, sliceIsOver } from '../../platform';
import type { CatalogState, PolicyState } from '../catalog/catalog-state';
import { mayUseItem, PolicyHooks } from '../policy-hooks';
import { customerConflicts } from './customer-rules';
import type { Draft, PolicyDraft } from './draft';
import { envoyConflictsIn } from './envoy-conflicts';

const overrides = (count: number): string => plural(count, 'override');

/** What must be true after any change, whichever call made it. */
@Injectable()
export class ChangeRules {
  constructor(private readonly hooks: PolicyHooks) {}

  async assertAllowed(draft: Draft, after: CatalogState, actor: Actor): Promise<void> {
    const invalid: FieldError[] = [];
    const conflicts: FieldError[] = [];
    const namesPolicies = ['apply', 'rollback', 'declare', 'update'].includes(draft.verb ?? '');
    const under = (name: string, errors: FieldError[]): FieldError[] =>
      errors.map(({ field, message }) => ({
        field: namesPolicies ? `policies.${name}${field && '.'}${field}` : field || 'name',
        message,
      }));

    const edited = new Set(
      draft.policies.flatMap(({ name, editsPolicy }) => (editsPolicy ? name : [])),
    );
    let children: Map<string, string[]> | undefined;
    let itemsByPolicy: Map<string, string[]> | undefined;
    const envoyConflicts = envoyConflictsIn(after);
    for (const policy of draft.policies) {
      if (sliceIsOver()) await nextSlice();
      assertMayUse(actor, policy);
      assertMayReachCustomers(actor, policy, draft, after);
      const saved = after.get(policy.name);
      if (saved) conflicts.push(...under(policy.name, overrideConflicts(saved, policy.before)));
      if (!policy.editsPolicy) continue;
      conflicts.push(...under(policy.name, await this.vetoes(policy)));
      children ??= after.childrenByParent();
      if (!saved) {
        itemsByPolicy ??= await this.untouchedItems(draft);
        const needs = [
          ...(children.get(policy.name) ?? []).map((child) => `it is the parent of "${child}"`),
          ...(itemsByPolicy.get(policy.name) ?? []).map((item) => `${item} names it`),
        ];
        conflicts.push(
          ...under(
            policy.name,
            needs.map((need) => ({ field: '', message: `cannot be deleted while ${need}` })),
          ),
        );
        continue;
      }
      conflicts.push(...under(policy.name, envoyConflicts(saved.policy)));
      conflicts.push(...under(policy.name, hashedParentKeyConflicts(policy, after, children)));
      // Code is the authority on its own costs: a service must be able to connect with what it has.
      if (draft.verb !== 'declare' && actor !== SYSTEM_ACTOR)
        invalid.push(...under(policy.name, policyFaults(saved.policy)));
      invalid.push(...under(policy.name, chainFaults(policy.name, after, children, edited)));
    }
    if (after.size > MAX_POLICIES) {
      throw Problem.conflict(
        `An installation holds at most ${plural(MAX_POLICIES, 'policy', 'policies')}`,
      );
    }
    conflicts.push(...customerConflicts(draft, after));
    invalid.push(...(await this.itemFaults(draft, after, actor)));
    if (invalid.length > 0) throw Problem.invalid(invalid);
    if (conflicts.length > 0) throw Problem.conflict(Problem.invalid(conflicts).message, conflicts);
  }

  private async vetoes({ before, after }: PolicyDraft): Promise<FieldError[]> {
    if (!before) return [];
    const reasons = await Promise.all(
      this.hooks.vetoes.map(async (veto) => veto(before, after ?? undefined)),
    );
    const field = after && after.secretKeys !== before.secretKeys ? 'secretKeys' : '';
    return reasons.flatMap((message) => (message ? { field, message } : []));
  }

  /** The items of other features that the draft leaves alone, in words, by the policy that each needs. */
  private async untouchedItems(draft: Draft): Promise<Map<string, string[]>> {
    const byPolicy = new Map<string, string[]>();
    for (const section of this.hooks.sections) {
      const touched = draft.items
        ?.filter((item) => item.section === section.name)
        .map((item) => item.before?.name);
      for (const item of await section.read()) {
        const policy = section.policyOf(item);
        if (policy === undefined || touched?.includes(item.name)) continue;
        const words = `the ${section.subjectType.replaceAll('-', ' ')} "${item.name}"`;
        byPolicy.set(policy, [...(byPolicy.get(policy) ?? []), words]);
      }
    }
    return byPolicy;
  }

  private async itemFaults(draft: Draft, after: CatalogState, actor: Actor): Promise<FieldError[]> {
    const errors: FieldError[] = [];
    for (const change of draft.items ?? []) {
      const section = this.hooks.section(change.section);
      for (const item of [change.before, change.after]) {
        if (item && !mayUseItem(actor, section, item)) {
          throw Problem.forbidden(`This token may not use "${item.name}" of ${section.name}`);
        }
      }
      if (!change.after) continue;
      const policy = section.policyOf(change.after);
      const named = policy === undefined ? undefined : after.get(policy)?.policy;
      const faults = [...(await section.faults(change.after, named))];
      if (policy !== undefined && !named) {
        faults.push({ field: 'policy', message: `there is no policy "${policy}"` });
      }
      const path = `${section.name}.${change.after.name}`;
      errors.push(...faults.map(({ field, message }) => ({ field: `${path}.${field}`, message })));
    }
    return errors;
  }
}

function assertMayUse(actor: Actor, { name, before, after }: PolicyDraft): void {
  assertMayUsePolicy(actor, name);
  // A new parent would let a restricted token read and spend a bucket outside its policies.
  const parent = after?.parent;
  const isNew = parent?.policy !== before?.parent?.policy || parent?.key !== before?.parent?.key;
  if (parent && isNew) assertMayUsePolicy(actor, parent.policy);
}

/**
 * A `perCustomer` policy shows who the customers are, so a restricted token cannot give itself its
 * first. A service may declare one: all that it can then read is what it needs to decide.
 */
function assertMayReachCustomers(
  { policies, role }: Actor,
  { name, before, after }: PolicyDraft,
  draft: Draft,
  state: CatalogState,
): void {
  if (!policies || role === 'sdk' || !after?.perCustomer || before?.perCustomer) return;
  const wasPerCustomer = (other: string): boolean | undefined => {
    const share = draft.policies.find((edited) => edited.name === other);
    return (share ? share.before : state.get(other)?.policy)?.perCustomer;
  };
  if (policies.some(wasPerCustomer)) return;
  throw Problem.forbidden(
    `This token is restricted to policies that know nothing of customers, so it may not make "${name}" perCustomer`,
  );
}

/** A policy's new parent also lengthens the chain of each policy below it. An edited one answers for itself. */
function chainFaults(
  name: string,
  state: CatalogState,
  children: Map<string, string[]>,
  edited: Set<string>,
): FieldError[] {
  const descendants = new Set([name]);
  for (const descendant of descendants) {
    const fault = parentFault(
      state.require(descendant).policy,
      (parent) => state.get(parent)?.policy,
    );
    if (fault) return [fault];
    for (const child of children.get(descendant) ?? [])
      if (!edited.has(child)) descendants.add(child);
  }
  return [];
}

/** Under plain keys the child would charge a bucket of its own, named by the hash. */
function hashedParentKeyConflicts(
  { name, before, after }: PolicyDraft,
  state: CatalogState,
  children: Map<string, string[]>,
): FieldError[] {
  if (!before?.secretKeys || after?.secretKeys) return [];
  return (children.get(name) ?? [])
    .filter((child) => isHashedKey(state.require(child).policy.parent!.key))
    .map((child) => ({
      field: 'secretKeys',
      message: `cannot be turned off while "${child}" has a hashed key in parent.key. Remove its parent first, or apply a file that changes both`,
    }));
}

function overrideConflicts(saved: PolicyState, before: Policy | null): FieldError[] {
  const { policy } = saved;
  const { planUse, unhashed, size } = saved.overrides;
  const withRate = saved.overrides.countLimits(({ refill, per }) => (refill ?? per) !== undefined);
  const errors = [...planUse]
    .filter(([plan]) => !planOf(policy, plan))
    .map(([plan, uses]) => ({
      field: `plans.${plan}`,
      message: `is needed by ${overrides(uses)}`,
    }));
  if (policy.resets && withRate > 0) {
    errors.push({
      field: 'resets',
      message: `cannot be set beside ${overrides(withRate)} with refill or per`,
    });
  }
  if (policy.secretKeys && unhashed > 0) {
    errors.push({
      field: 'secretKeys',
      message: `cannot be set beside ${overrides(unhashed)} by prefix or by a key that is not hashed`,
    });
  }
  if (before?.secretKeys && !policy.secretKeys && size > unhashed) {
    errors.push({
      field: 'secretKeys',
      message: `cannot be turned off beside ${overrides(size - unhashed)} of hashed keys, which would match no key. Remove them first`,
    });
  }
  if (size > MAX_OVERRIDES_PER_POLICY) {
    errors.push({
      field: 'overrides',
      message: `a policy holds at most ${overrides(MAX_OVERRIDES_PER_POLICY)}`,
    });
  }
  return errors;
}
