import { LocalResult } from '@spillway/lease';
import type { FaultSpan } from '@spillway/lease/simulator';
import type { ScheduledCall } from './scheduling-fleet';

/** The longest span, up to `endUs`, throughout which every tenant of these calls had one waiting. */
export function longestCommonWait(calls: readonly ScheduledCall[], endUs: number): FaultSpan {
  const changes = calls
    .flatMap(({ tenant, startUs, endUs: decidedUs = endUs }) => [
      { tenant, atUs: startUs, by: 1 },
      { tenant, atUs: decidedUs, by: -1 },
    ])
    .sort((a, b) => a.atUs - b.atUs || b.by - a.by);
  const waiting = new Map(calls.map(({ tenant }) => [tenant, 0]));
  let longest: FaultSpan = [0, 0];
  let sinceUs = Infinity;
  for (const { tenant, atUs, by } of changes) {
    if (atUs - sinceUs > longest[1] - longest[0]) longest = [sinceUs, atUs];
    waiting.set(tenant, waiting.get(tenant)! + by);
    sinceUs = Math.min(...waiting.values()) > 0 ? Math.min(sinceUs, atUs) : Infinity;
  }
  return longest;
}

/** How far the tenant that is furthest from an equal share of a span's tokens is, as a part of that share. */
export function tenantShareError(
  calls: readonly ScheduledCall[],
  [fromUs, untilUs]: FaultSpan,
): number {
  const tokens = new Map(calls.map(({ tenant }) => [tenant, 0]));
  for (const { tenant, cost, outcome, endUs = Infinity } of calls) {
    const counts = outcome === LocalResult.admitted && endUs >= fromUs && endUs < untilUs;
    if (counts) tokens.set(tenant, tokens.get(tenant)! + cost);
  }
  const shares = [...tokens.values()];
  const equal = shares.reduce((sum, share) => sum + share) / shares.length;
  return Math.max(...shares.map((share) => Math.abs(share / equal - 1)));
}
