import {
  atLeast,
  MAX_TOKENS,
  shortageOf,
  type Cause,
  type EffectiveLimit,
} from '@spillway/contracts';

const doubled = (tokens: number): number => Math.min(tokens * 2, MAX_TOKENS);

/**
 * Twice the limit. A raise replaces the key's temporary override, so it must also reach the limit
 * `beneath` that one, or it would be a cut.
 */
export function raisedLimit(limit: EffectiveLimit, beneath = limit): EffectiveLimit {
  return atLeast(
    { ...limit, capacity: doubled(limit.capacity), refill: doubled(limit.refill) },
    beneath,
  );
}

/** What most of a key's limited calls lacked. A raise helps only if that is `tokens`. */
export function mainShortageOf(causes: Cause[]): string {
  const calls = new Map<string, number>();
  for (const cause of causes) {
    const shortage = shortageOf(cause);
    calls.set(shortage, (calls.get(shortage) ?? 0) + cause.calls);
  }
  return [...calls].sort(([, one], [, other]) => other - one)[0]?.[0] ?? 'tokens';
}
