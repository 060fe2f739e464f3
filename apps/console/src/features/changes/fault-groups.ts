import type { FieldError } from '@spillway/contracts';
import { describeFault } from '../../ui/field-names';
import { formatCount, formatList } from '../../ui/format';

const MOST_LINES_NAMED = 3;

function placeOf(lines: number[]): string {
  if (lines.length === 0) return '';
  const named = lines.slice(0, MOST_LINES_NAMED).map(String);
  if (lines.length > named.length) named.push(`${formatCount(lines.length - named.length)} more`);
  return `${lines.length === 1 ? 'Line' : 'Lines'} ${formatList(named)}`;
}

/** Each fault once, with its lines, so that a common one does not bury the others. */
export function groupFaults(faults: FieldError[]): { place: string; text: string }[] {
  const linesByText = new Map<string, number[]>();
  for (const fault of faults) {
    const text = describeFault(fault);
    const lines = linesByText.get(text) ?? [];
    linesByText.set(text, lines);
    if (fault.line !== undefined) lines.push(fault.line);
  }
  return [...linesByText].map(([text, lines]) => ({ place: placeOf(lines), text }));
}
