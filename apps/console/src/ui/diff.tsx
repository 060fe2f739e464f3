import { UNTIL_LIFTED, fieldChanges } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { labelOf } from './field-names';
import { formatTime } from './format';
import { KeyText } from './key-text';

/** Fields such as `expiresAt` hold times. The same text in a key or a note stays as it is. */
function inWords(field: string, value: unknown): string {
  if (!isSet(value)) return 'not set';
  if (typeof value === 'number') return value.toLocaleString('en', { maximumFractionDigits: 9 });
  if (typeof value !== 'string') return JSON.stringify(value);
  if (!field.endsWith('At') || !/^\d{4}-\d\d-\d\dT/.test(value)) return value;
  return value === UNTIL_LIFTED ? 'when lifted' : formatTime(value, 'full');
}

const isSet = (value: unknown): boolean => value !== undefined && value !== null;
const UNSET = <span className="text-muted">not set</span>;

interface DiffProps {
  before: unknown;
  after: unknown;
  sides?: [string, string];
}

/** Field by field, the same before saving as in history. */
export function Diff({ before, after, sides = ['Before', 'After'] }: DiffProps): ReactNode {
  const changes = fieldChanges(before, after);
  const existed = isSet(before);
  if (changes.length === 0) return <p className="text-muted">No field changes.</p>;
  return (
    <div className="overflow-hidden rounded-md border bg-surface">
      <table aria-label="Changes" className="w-full table-fixed text-left wrap-anywhere">
        <thead className="bg-canvas text-xs text-muted">
          <tr className="*:px-3 *:py-1 *:font-medium">
            <th>Field</th>
            {existed && <th>{sides[0]}</th>}
            <th className={existed ? undefined : 'w-2/3'}>{sides[1]}</th>
          </tr>
        </thead>
        <tbody>
          {changes.map((change) => (
            <tr key={change.field} className="border-t align-top *:px-3 *:py-1.5">
              <th scope="row" title={change.field} className="font-medium">
                {labelOf(change.field)}
              </th>
              {existed && (
                <td>
                  {isSet(change.before) ? (
                    <del className="text-muted">
                      <KeyText value={inWords(change.field, change.before)} />
                    </del>
                  ) : (
                    UNSET
                  )}
                </td>
              )}
              <td>
                {isSet(change.after) ? (
                  <ins className="-mx-1 rounded bg-good/8 px-1 font-medium text-good no-underline">
                    <KeyText value={inWords(change.field, change.after)} />
                  </ins>
                ) : (
                  UNSET
                )}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** The first changes on one line: "capacity 40 → 80, refill 20 → 40". */
export function summariseChanges(before: unknown, after: unknown, most = 3): string {
  const changes = fieldChanges(before, after);
  const parts = changes
    .slice(0, most)
    .map(
      ({ field, before: old, after: now }) =>
        `${labelOf(field).replace(/^.(?![A-Z])/, (first) => first.toLowerCase())} ${isSet(old) ? `${inWords(field, old)} → ` : ''}${inWords(field, now)}`,
    );
  if (changes.length > most) parts.push(`${changes.length - most} more`);
  return parts.join(', ');
}
