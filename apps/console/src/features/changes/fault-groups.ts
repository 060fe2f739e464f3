import type { FieldError } from '@spillway/contracts';
import { describeFault } from '../../ui/field-names';
import { formatList, plural } from '../../ui/format';

const SHORTEST_RANGE = 3;

/** "3, 4, and 9–120". */
function linesInWords(lines: number[]): string {
  const runs: number[][] = [];
  for (const line of new Set(lines.toSorted((a, b) => a - b))) {
    if (runs.at(-1)?.at(-1) === line - 1) runs.at(-1)!.push(line);
    else runs.push([line]);
  }
  return formatList(
    runs.flatMap((run) =>
      run.length < SHORTEST_RANGE ? run.map(String) : `${run[0]}–${run.at(-1)}`,
    ),
  );
}

function placeOf(lines: number[]): string {
  if (lines.length <= 1) return lines.length === 0 ? '' : `Line ${lines[0]}`;
  const count = lines.length < SHORTEST_RANGE ? '' : ` (${plural(lines.length, 'row')})`;
  return `Lines ${linesInWords(lines)}${count}`;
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
