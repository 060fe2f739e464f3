import type { LedgerEntry } from './entry';

/**
 * An instance's claim on the next tokens to accrue. Nothing is sent to it: it comes back for them,
 * or its place lapses, so tokens never sit on an instance that is no longer hungry. The line's
 * order is decided in this file alone.
 */
export interface Place {
  readonly holder: string;
  tokens: number;
  expiresAtUs: number;
}

/** Tokens due to those ahead of `holder`: to everyone in line, if it has no place. */
export function tokensAhead(entry: LedgerEntry, holder: string | undefined, nowUs: number): number {
  if (!entry.line) return 0;
  keepPlaces(entry, (place) => nowUs < place.expiresAtUs);
  let ahead = 0;
  for (const place of entry.line ?? []) {
    if (place.holder === holder) break;
    ahead += place.tokens;
  }
  return ahead;
}

export function standInLine(entry: LedgerEntry, place: Place): void {
  const standing = entry.line?.find(({ holder }) => holder === place.holder);
  if (standing) Object.assign(standing, place);
  else (entry.line ??= []).push(place);
}

export function leaveLine(entry: LedgerEntry, holder: string): void {
  if (entry.line) keepPlaces(entry, (place) => place.holder !== holder);
}

function keepPlaces(entry: LedgerEntry, keeps: (place: Place) => boolean): void {
  const line = entry.line!.filter(keeps);
  entry.line = line.length > 0 ? line : undefined;
}
