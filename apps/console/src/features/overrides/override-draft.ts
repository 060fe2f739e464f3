import {
  overrideEditSchema,
  type Override,
  type OverrideEdit,
  type OverrideView,
  type Policy,
} from '@spillway/contracts';
import type { z } from 'zod';
import { limitFrom, typedLimit, type TypedLimit } from '../limits/limit-fields';

/** How long an override lasts: for good, as long as it does now, until a chosen time, or a duration. */
export type Lasts = 'permanent' | 'unchanged' | 'until' | '1h' | '24h' | '7d';

export interface OverrideDraft extends TypedLimit {
  key: string;
  match: Override['match'];
  /** '' for a limit of its own. */
  plan: string;
  lasts: Lasts;
  /** In the browser's zone, as a datetime-local field holds it. */
  until: string;
  note: string;
  reason: string;
}

/** The override that a dialog changes, and the form as it showed that. */
export interface Edited {
  override: OverrideView;
  shown: OverrideDraft;
}

const LIMIT_FIELDS = ['capacity', 'refill', 'per'] as const;

export function draftOfOverride(override: Partial<Override>): OverrideDraft {
  return {
    ...typedLimit(override),
    key: override.key ?? '',
    match: override.match ?? 'exact',
    plan: override.plan ?? '',
    lasts: override.expiresAt ? 'unchanged' : 'permanent',
    until: '',
    note: override.note ?? '',
    reason: '',
  };
}

export function changesLimit(draft: OverrideDraft, shown: OverrideDraft): boolean {
  return draft.plan !== shown.plan || LIMIT_FIELDS.some((field) => draft[field] !== shown[field]);
}

function endOf({ lasts, until }: OverrideDraft): Pick<OverrideEdit, 'expiresAt' | 'expiresIn'> {
  if (lasts === 'unchanged') return {};
  if (lasts === 'permanent') return { expiresAt: null };
  return lasts === 'until' ? { expiresAt: new Date(until).toJSON() ?? '' } : { expiresIn: lasts };
}

/** Only what was typed, so that the server keeps the rest, whoever has changed it meanwhile. */
export function parseEdit(
  draft: OverrideDraft,
  policy: Policy,
  edited: Edited | undefined,
): z.ZodSafeParseResult<OverrideEdit> {
  const shown = edited?.shown ?? draftOfOverride({});
  const limit = limitFrom(draft, policy.resets !== undefined);
  const typed = LIMIT_FIELDS.filter((field) => !draft.plan && draft[field] !== shown[field]);
  return overrideEditSchema.safeParse(
    {
      ...(edited ? { id: edited.override.id } : { key: draft.key, match: draft.match }),
      ...Object.fromEntries(typed.map((field) => [field, limit[field] ?? null])),
      ...(draft.plan !== shown.plan && { plan: draft.plan || null }),
      ...(draft.lasts !== shown.lasts && endOf(draft)),
      ...(draft.note !== shown.note && { note: draft.note || null }),
    },
    { error: ({ path }) => (path?.[0] === 'expiresAt' ? 'must be a date and time' : undefined) },
  );
}
