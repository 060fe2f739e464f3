import type { PastLimit, Priority } from '@spillway/contracts';
import type { Tally } from './tally';

/*
 * A note counts some of a tally's calls under a name, which says more about them than a column can.
 * A name is a JSON array: the kind, and then these fields in order. They are stored, so a new field
 * goes at the end.
 */
export type Note =
  /** In a key: calls that its own limit refused, delayed or shadow-rejected, and what that limit was. */
  | { kind: 'limit'; reason: string; limit: PastLimit }
  /** Calls that another limit refused. A policy's totals leave the key out. */
  | { kind: 'refuser'; reason: string; policy: string; key?: string }
  /** Calls that did not lack tokens, though `reason` alone would say so. */
  | { kind: 'because'; reason: string; because: string }
  /** Calls refused for a reason that has no column. */
  | { kind: 'reason'; reason: string }
  /** In totals: decisions that waited for the server, and why. */
  | { kind: 'asked'; reason: string }
  /** In totals: a sum of one priority. A number is a bucket of its histogram of waits. */
  | {
      kind: 'priority';
      priority: Priority;
      figure: 'waited' | 'waitedUs' | 'waiting' | 'running' | number;
    }
  /** In totals: the part of a column that is counted under another policy too. */
  | { kind: 'repeat'; policy: string; column: number };

const LIMIT_FIELDS = [
  'capacity',
  'refill',
  'perMs',
  'source',
  'plan',
  'resets',
  'maxConcurrent',
  'expiresAt',
  'prefix',
] as const;

/** Of the notes that only explain, a stored tally keeps this many. Its columns stay whole. */
const MAX_NOTES = 32;

export function nameOfNote(note: Note): string {
  if (note.kind === 'repeat') return JSON.stringify([note.kind, note.policy, note.column]);
  if (note.kind === 'priority') return JSON.stringify([note.kind, note.priority, note.figure]);
  const fields: unknown[] = [note.kind, note.reason];
  if (note.kind === 'refuser') fields.push(note.policy, note.key);
  if (note.kind === 'because') fields.push(note.because);
  if (note.kind === 'limit') fields.push(...LIMIT_FIELDS.map((field) => note.limit[field]));
  while (fields.at(-1) === undefined) fields.pop();
  return JSON.stringify(fields);
}

export function noteNamed(name: string): Note {
  const [kind, first, ...rest] = (JSON.parse(name) as never[]).map((field) => field ?? undefined);
  if (kind === 'repeat') return { kind, policy: first!, column: rest[0]! };
  if (kind === 'priority') return { kind, priority: first!, figure: rest[0]! };
  if (kind === 'refuser') return { kind, reason: first!, policy: rest[0]!, key: rest[1] };
  if (kind === 'because') return { kind, reason: first!, because: rest[0]! };
  if (kind !== 'limit') return { kind: kind!, reason: first! };
  const limit = Object.fromEntries(LIMIT_FIELDS.map((field, at) => [field, rest[at]]));
  return { kind, reason: first!, limit: limit as unknown as PastLimit };
}

export function notesOf<Kind extends Note['kind']>(
  tally: Tally,
  kind: Kind,
): (Extract<Note, { kind: Kind }> & { name: string; count: number })[] {
  return [...(tally.notes ?? [])]
    .filter(([name]) => isOfKind(name, kind))
    .map(([name, count]) => ({
      ...(noteNamed(name) as Extract<Note, { kind: Kind }>),
      name,
      count,
    }));
}

/** Repeats and priorities are all kept, since totals depend on them. Refusers are dropped first. */
export function notesToStore(notes: Map<string, number>): Iterable<[string, number]> {
  if (notes.size <= MAX_NOTES) return notes;
  const givesWay = (name: string): number => Number(isOfKind(name, 'refuser'));
  let room = MAX_NOTES;
  return [...notes]
    .sort(([a, countA], [b, countB]) => givesWay(a) - givesWay(b) || countB - countA)
    .filter(([name]) => isOfKind(name, 'repeat') || isOfKind(name, 'priority') || room-- > 0);
}

function isOfKind(name: string, kind: Note['kind']): boolean {
  return name.startsWith(kind, '["'.length);
}
