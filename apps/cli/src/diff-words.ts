import {
  fieldChanges,
  formatCount,
  MAX_CHANGES_SHOWN,
  plural,
  policyFieldsSchema,
  scheduleInWords,
  subjectInWords,
  type ChangeDiff,
  type ChangeReceipt,
  type CustomerChange,
  type ItemDiff,
  type Override,
  type OverrideChange,
  type OverrideCounts,
  type OverridesDiff,
  type UndoneDrift,
} from '@spillway/contracts';
import { paint, plain } from './terminal';

const MAX_OVERRIDES_SHOWN = 50;
const MAX_INSTANCES_NAMED = 10;
const POLICY_DEFAULTS = {
  ...policyFieldsSchema.parse({ capacity: 0 }),
  capacity: undefined,
  per: undefined,
};

type Sides = { before: object | null; after: object | null };

const shown = (value: unknown): string =>
  value === undefined || value === null ? 'unset' : plain(JSON.stringify(value));

function marked({ before, after }: Sides, text: string): string {
  if (!before) return paint('green', `+ ${text}`);
  return after ? paint('yellow', `~ ${text}`) : paint('red', `- ${text}`);
}

/** Of something new or deleted, its fields but for those in `usual`; else those that change. */
function fieldsInWords({ before, after }: Sides, usual: Record<string, unknown>): string[] {
  if (before && after)
    return fieldChanges(before, after).map(
      (change) => `${change.field}: ${shown(change.before)} → ${shown(change.after)}`,
    );
  return fieldChanges(null, before ?? after)
    .filter(({ field, after: value }) => usual[field] !== value)
    .map(({ field, after: value }) => `${field}: ${shown(value)}`);
}

function overrideInWords(change: OverrideChange): string {
  const { key, match }: Override = (change.after ?? change.before)!;
  const fields = fieldsInWords(change, { key, match }).join(', ');
  return marked(change, `${match === 'prefix' ? 'prefix ' : ''}${shown(key)}  ${fields}`.trimEnd());
}

function countsInWords({ created, updated, deleted }: OverrideCounts): string {
  return `${formatCount(created)} new, ${formatCount(updated)} changed, ${formatCount(deleted)} deleted`;
}

const moreInWords = (count: number): string =>
  `… and ${formatCount(count)} more; --json lists up to ${formatCount(MAX_CHANGES_SHOWN)}`;

function listInWords<Change>(
  diff: OverrideCounts & { changes: Change[] },
  inWords: (change: Change) => string,
): string[] {
  const lines = diff.changes.slice(0, MAX_OVERRIDES_SHOWN).map(inWords);
  const more = diff.created + diff.updated + diff.deleted - lines.length;
  return more > 0 ? [...lines, moreInWords(more)] : lines;
}

export function overridesDiffInWords(diff: OverridesDiff): string[] {
  return [
    ...listInWords(diff, overrideInWords),
    `Overrides: ${countsInWords(diff)}, ${formatCount(diff.unchanged)} unchanged.`,
  ];
}

function itemInWords(item: ItemDiff): string[] {
  const { section, name, overrides } = item;
  const fields = fieldsInWords(item, { ...(section === 'policies' && POLICY_DEFAULTS), name });
  const ofOverrides = overrides
    ? [
        `overrides: ${countsInWords(overrides)}`,
        ...listInWords(overrides, overrideInWords).map(indented),
      ]
    : [];
  return [marked(item, plain(`${section}.${name}`)), ...[...fields, ...ofOverrides].map(indented)];
}

const indented = (line: string): string => `    ${line}`;

function customerInWords(change: CustomerChange): string {
  const { id } = (change.after ?? change.before)!;
  return marked(change, `${shown(id)}  ${fieldsInWords(change, { id }).join(', ')}`.trimEnd());
}

export function customersInWords(
  diff: OverrideCounts & { changes: CustomerChange[]; unchanged?: number },
): string[] {
  const unchanged =
    diff.unchanged === undefined ? '' : `, ${formatCount(diff.unchanged)} unchanged`;
  return [...listInWords(diff, customerInWords), `Customers: ${countsInWords(diff)}${unchanged}.`];
}

function driftInWords({ section, name, fields, overrides, isDeleted }: UndoneDrift): string[] {
  return [
    ...(isDeleted ? ['was deleted'] : []),
    ...fields.map(
      ({ field, before, after }) =>
        `${field} was ${after === undefined ? 'unset' : `set to ${shown(after)}`}, from ${shown(before)}`,
    ),
    ...overrides.map((key) => `the override for ${shown(key)}`),
  ].map((words) => indented(plain(`${section}.${name}: ${words}`)));
}

export function changeDiffInWords({ items, kept, customers, drift = [] }: ChangeDiff): string[] {
  const unlisted = kept.map(({ section, name, count }) =>
    section === 'overrides'
      ? `${plural(count, 'override')} of ${name}`
      : plain(`${section}.${name}`),
  );
  const ofKept =
    unlisted.length > 0
      ? [`Not in the file, and kept without --prune: ${unlisted.join(', ')}.`]
      : [];
  const ofDrift = drift.flatMap(driftInWords);
  if (ofDrift.length > 0)
    ofDrift.unshift(
      paint(
        'red',
        'Drift. These were changed live since the last apply, and applying undoes that:',
      ),
    );
  return [
    ...items.flatMap(itemInWords),
    ...(customers ? customersInWords(customers) : []),
    ...ofKept,
    ...ofDrift,
  ];
}

/** The limits in force before and after, as the server has worked them out. */
export function effectsInWords({ effects, effectsLeftOut }: ChangeReceipt): string[] {
  const lines = effects.slice(0, MAX_OVERRIDES_SHOWN).map((effect) => {
    const [before, after] = [effect.before, effect.after].map((side) =>
      scheduleInWords(side, effect.subject !== 'plan'),
    );
    const change = before === after ? `stays ${after}` : `${before} → ${after}`;
    return plain(`${effect.policy}, ${subjectInWords(effect)}: ${change}`);
  });
  const more = effects.length + effectsLeftOut - lines.length;
  if (more > 0) lines.push(moreInWords(more));
  return lines.length > 0 ? ['Limits in force:', ...lines.map(indented)] : [];
}

export function receiptInWords({ changed, version, auditId, rollout }: ChangeReceipt): string[] {
  if (!changed) return ['Nothing to change.'];
  const lines = [
    `Saved as version ${version}${auditId === null ? '' : `, history entry ${auditId}`}.`,
  ];
  if (!rollout) return lines;
  const name = (label: string, instances: typeof rollout.lost): void => {
    const names = instances
      .slice(0, MAX_INSTANCES_NAMED)
      .map(({ service, host, pid }) => `${service} on ${host} (pid ${pid})`);
    if (names.length > 0)
      lines.push(
        plain(`${label}: ${names.join(', ')}${instances.length > names.length ? ', …' : '.'}`),
      );
  };
  if (rollout.total > 0)
    lines.push(`Live on ${formatCount(rollout.applied)} of ${plural(rollout.total, 'instance')}.`);
  name('Not yet on', rollout.stragglers);
  name('Out of reach', rollout.lost);
  return lines;
}
