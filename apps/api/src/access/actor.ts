import { roleIncludes, type NeededRole, type Role } from '@spillway/contracts';
import { Problem } from '../platform';

/** Who is acting: a person, a token, or the server itself. */
export interface Actor {
  kind: 'user' | 'token' | 'system';
  id: string;
  /** A user's e-mail address, or a token's name. */
  name: string;
  role: Role;
  /** The only policies that it may see or use; null for all of them. */
  policies: readonly string[] | null;
}

export const SYSTEM_ACTOR: Actor = {
  kind: 'system',
  id: 'system',
  name: 'Spillway',
  role: 'admin',
  policies: null,
};

export function mayUsePolicy(actor: Actor, policy: string): boolean {
  return actor.policies === null || actor.policies.includes(policy);
}

export function assertMayUsePolicy(actor: Actor, policy: string): void {
  if (!mayUsePolicy(actor, policy)) {
    throw Problem.forbidden(`This token may not use the policy "${policy}"`);
  }
}

export function assertRole(actor: Actor, needed: NeededRole): void {
  if (!roleIncludes(actor.role, needed)) {
    throw Problem.forbidden(
      `This needs the role ${[needed].flat().join(' or ')}, and ${actor.name} has the role ${actor.role}`,
    );
  }
}
