import type { Role } from '@spillway/contracts';

export const ROLE_WORDS: Record<Role, { label: string; may: string }> = {
  billing: {
    label: 'Billing',
    may: 'Edits customers, reads their limits and statements, and nothing else.',
  },
  viewer: { label: 'Viewer', may: 'Sees traffic, limits and alerts, and changes nothing.' },
  support: {
    label: 'Support',
    may: 'Sees what a viewer does. Refills, blocks and unblocks a key, or raises it for a time.',
  },
  operator: { label: 'Operator', may: 'Changes limits, alert rules and silences.' },
  admin: { label: 'Admin', may: 'Does everything, including managing users, tokens and channels.' },
  sdk: {
    label: 'SDK',
    may: 'For a service: declares policies, takes tokens and reports, and nothing else.',
  },
};

export const roleOptions = <Some extends Role>(
  roles: readonly Some[],
): { value: Some; label: string }[] =>
  roles.map((value) => ({ value, label: ROLE_WORDS[value].label }));
