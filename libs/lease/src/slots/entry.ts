// The server's half of fleet-wide `maxConcurrent`. It is pure, so it runs in memory and on Redis alike.
import type { SlotAnswer, SlotAsk, TrafficClass, Turns } from '@spillway/contracts';
import { afterServing, inTurn } from '../turns';
import { SLOT_LAPSE_US } from './timing';

/** An instance has one call in line for a key, except those of a burst that ask together. */
const LONGEST_LINE = 5000;

export type HolderAsk = SlotAsk & { readonly holder: string };

interface Place extends TrafficClass {
  readonly holder: string;
  readonly id: number;
  readonly forMs?: number | undefined;
  expiresAtUs: number;
}

/** One key's slots, as plain JSON. */
export interface SlotEntry {
  /** By ticket: when the slot lapses. */
  held: Record<string, number>;
  /** In order of arrival. */
  line: Place[];
  turns?: Turns | undefined;
}

export interface SlotResult {
  /** Unset once nothing is held or awaited. */
  readonly entry: SlotEntry | undefined;
  readonly expiresAtUs: number;
  /** For those that asked, and for those in line whose turn has come. */
  readonly answers: [holder: string, answer: SlotAnswer][];
}

const ticketOf = ({ holder, id }: { holder: string; id: number }): string => `${holder} ${id}`;

/** `stored` is left as it was. */
export function applySlotAsks(
  stored: SlotEntry | undefined,
  asks: readonly HolderAsk[],
  limit: number,
  nowUs: number,
): SlotResult {
  const held = new Map(Object.entries(stored?.held ?? {}).filter(([, atUs]) => nowUs < atUs));
  const places = (stored?.line ?? []).filter(({ expiresAtUs }) => nowUs < expiresAtUs);
  const line = new Map(places.map((place) => [ticketOf(place), place]));
  const asking = new Map<string, HolderAsk>();
  const lapseUs = nowUs + SLOT_LAPSE_US;
  for (const ask of asks) {
    const { op, holder, id, priority, tenant, forMs } = ask;
    const ticket = ticketOf(ask);
    if (op === 'take' || op === 'wait') {
      asking.set(ticket, ask);
      if (held.has(ticket)) held.set(ticket, Math.max(lapseUs, held.get(ticket)!));
      else line.set(ticket, { holder, id, priority, tenant, forMs, expiresAtUs: lapseUs });
      continue;
    }
    asking.delete(ticket);
    line.delete(ticket);
    if (op === 'keep') held.set(ticket, lapseUs);
    else held.delete(ticket);
  }

  const answers: SlotResult['answers'] = [];
  let turns = stored?.turns;
  while (held.size < limit && line.size > 0) {
    // With room for all there is no order to keep.
    const isContested = line.size > limit - held.size;
    const ordered = isContested ? inTurn([...line.values()], turns) : [];
    const next = ordered.shift() ?? line.values().next().value!;
    const ticket = ticketOf(next);
    line.delete(ticket);
    held.set(ticket, next.forMs === undefined ? lapseUs : nowUs + next.forMs * 1000);
    if (isContested) turns = afterServing(turns, next, 1, ordered, 2 * (ordered.length + 1));
    if (!asking.has(ticket)) answers.push([next.holder, [next.id, 'granted']]);
  }
  const lastInLine = new Map<string, SlotAnswer>();
  for (const [ticket, { op, holder, id }] of asking) {
    if (op === 'take' || line.size > LONGEST_LINE) line.delete(ticket);
    const answer: SlotAnswer = [id, held.has(ticket) ? 'granted' : 'full'];
    answers.push([holder, answer]);
    if (line.has(ticket)) lastInLine.set(holder, answer);
  }
  // An instance needs the fleet's counts to put the right tenant forward.
  const isShared = turns && new Set(Array.from(line.values(), ({ holder }) => holder)).size > 1;
  if (isShared) for (const answer of lastInLine.values()) answer[2] = turns;

  let expiresAtUs = line.size > 0 ? lapseUs : nowUs;
  for (const atUs of held.values()) expiresAtUs = Math.max(expiresAtUs, atUs);
  const entry = { held: Object.fromEntries(held), line: [...line.values()], turns };
  return { entry: held.size + line.size > 0 ? entry : undefined, expiresAtUs, answers };
}
