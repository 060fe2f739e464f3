import { assertMayUsePolicy, mayUsePolicy, type Actor } from '../access';
import { Problem } from '../platform';

/** A rule or a silence that names no policy concerns them all, so a restricted token may not use it. */
export function mayAccess(actor: Actor, policy: string | null | undefined): boolean {
  return policy ? mayUsePolicy(actor, policy) : actor.policies === null;
}

export function assertMayAccess(actor: Actor, policy: string | undefined): void {
  if (policy) assertMayUsePolicy(actor, policy);
  else if (actor.policies !== null) {
    throw Problem.forbidden(
      'This token is restricted to some policies, so it must name one as "policy"',
    );
  }
}

/** For a store's `where`. */
export function policyFilter(policies: Actor['policies']): { in: string[] } | undefined {
  return policies ? { in: [...policies] } : undefined;
}
