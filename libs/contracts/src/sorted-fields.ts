/** A replacer for `JSON.stringify`, so that equal values give equal text whatever the order of their fields. */
export function sortedFields(_name: string, member: unknown): unknown {
  if (typeof member !== 'object' || member === null || Array.isArray(member)) return member;
  return Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1)));
}
