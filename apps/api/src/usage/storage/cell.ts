import type { Tally } from './tally';

/** Some calls of one key, wherever they are stored. It is valid only while it is being visited. */
export interface Cell {
  /** When its span begins. */
  readonly second: number;
  /** Whether it sums a minute or more. Otherwise it is one second. */
  readonly summed: boolean;
  /** Whether one of its calls found too few tokens. */
  readonly exhausted: boolean;
  /** Whether it only says that an instance was connected. */
  readonly empty: boolean;
  label(): string;
  addTo(tally: Tally): Tally;
}

/** `key` is a policy's name in the sheet of totals, and an instance's id in that of sources. */
export type CellVisitor = (cell: Cell, policy: string, key: string) => void;
