import type { TrafficClass } from '@spillway/contracts';
import { afterServing, inTurn } from '../turns';
import type { LedgerEntry } from './entry';

/**
 * An instance's claim on the next tokens to accrue. Nothing is sent to it: it comes back for them,
 * or its place lapses, so tokens never sit on an instance that is no longer hungry. It stands
 * for the first call of the instance's queue. The line is kept in order of arrival, and served in turn.
 */
export interface QueuePlace extends TrafficClass {
  readonly holder: string;
  tokens: number;
  expiresAtUs: number;
}

/** An instance, and the traffic class of the calls that it asks for. */
export type Asker = TrafficClass & { readonly holder: string };

/** Tokens due to those ahead of `asker`, who is last among equals if it has no place. Without one: to all. */
export function tokensAhead(entry: LedgerEntry, asker: Asker | undefined, nowUs: number): number {
  if (!entry.line) return 0;
  keepPlaces(entry, (place) => nowUs < place.expiresAtUs);
  const own = asker && { ...asker, tokens: 0, expiresAtUs: nowUs };
  const line = (entry.line ?? []).map((place) => (place.holder === own?.holder ? own : place));
  if (own && !line.includes(own)) line.push(own);
  let ahead = 0;
  for (const place of inTurn(line, entry.turns)) {
    if (place === own) break;
    ahead += place.tokens;
  }
  return ahead;
}

export function othersInLine({ line = [] }: LedgerEntry, holder: string): QueuePlace[] {
  return line.filter((place) => place.holder !== holder);
}

/** Counts tokens towards their tenant's share, where instances compete for them. */
export function noteServed(entry: LedgerEntry, asker: Asker, tokens: number): void {
  if (!entry.line) return;
  const others = othersInLine(entry, asker.holder);
  if (others.length === 0 && !entry.turns) return;
  // An instance puts another tenant forward only when it next asks, which may be a whole line later.
  const slack = 2 * others.reduce((sum, place) => sum + place.tokens, tokens);
  entry.turns = afterServing(entry.turns, asker, tokens, others, slack);
}

export function standInLine(entry: LedgerEntry, place: QueuePlace): void {
  const trafficClass = entry.line?.find(({ holder }) => holder === place.holder);
  if (trafficClass) Object.assign(trafficClass, place);
  else (entry.line ??= []).push(place);
}

export function leaveLine(entry: LedgerEntry, holder: string): void {
  if (entry.line) keepPlaces(entry, (place) => place.holder !== holder);
}

function keepPlaces(entry: LedgerEntry, keeps: (place: QueuePlace) => boolean): void {
  const line = entry.line!.filter(keeps);
  entry.line = line.length > 0 ? line : undefined;
}
