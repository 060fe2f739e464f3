import type { ConfigDocument } from './config-file';
import type { FieldError } from './http/problem';

type Fields = Record<string, unknown>;

const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** What makes two entries of a list the same one: an override's identity, or another item's name. */
function identityIn(entry: unknown): string | undefined {
  if (!isFields(entry)) return undefined;
  const { name, key, match = 'exact', expiresAt } = entry;
  return JSON.stringify(name === undefined ? [key, match, expiresAt === undefined] : name);
}

/** Several config files as one, each over those before it. */
export class LayeredConfig {
  readonly value: unknown;
  /** Where each entry of a list was written, since merging moves it. */
  private readonly origins = new Map<unknown, { document: ConfigDocument; index: number }>();

  constructor(private readonly documents: ConfigDocument[]) {
    this.value = documents.reduce<unknown>(
      (earlier, document) => this.merge(earlier, document.value, document, []),
      undefined,
    );
  }

  get name(): string {
    return this.documents.map(({ name }) => name).join(' + ');
  }

  /** Each fault gets the last file that has the most of its field. */
  withLines(errors: FieldError[]): FieldError[] {
    return errors.map((error) => {
      const { documents, field } = this.asWritten(error.field);
      const [place] = documents
        .map((document) => ({ file: document.name, ...document.placeOf(field) }))
        .toReversed()
        .sort((a, b) => a.rest.length - b.rest.length);
      return place?.line === undefined
        ? error
        : { ...error, field, line: place.line, file: place.file };
    });
  }

  private merge(
    earlier: unknown,
    later: unknown,
    document: ConfigDocument,
    path: string[],
  ): unknown {
    const isListOfItems = path.length === 1 || (path.length === 3 && path[2] === 'overrides');
    if (Array.isArray(later) && isListOfItems) {
      later.forEach((entry, index) => this.origins.set(entry, { document, index }));
      const replaced = new Set(later.map(identityIn));
      const kept = Array.isArray(earlier)
        ? earlier.filter((entry) => !replaced.has(identityIn(entry)))
        : [];
      return [...(kept as unknown[]), ...(later as unknown[])];
    }
    if (!isFields(later)) return later;
    const merged = new Map(Object.entries(isFields(earlier) ? earlier : {}));
    for (const [name, value] of Object.entries(later)) {
      // With nothing to remove, a null is left for the check to name.
      if (value !== null || !merged.has(name))
        merged.set(name, this.merge(merged.get(name), value, document, [...path, name]));
      else if (!document.isLeftEmpty([...path, name])) merged.delete(name);
    }
    return Object.fromEntries(merged);
  }

  private asWritten(field: string): { documents: ConfigDocument[]; field: string } {
    const [, list, policy, index, rest] =
      /^(policies\.(.+)\.overrides|[^.]+)\.(\d+)(\..*)?$/.exec(field) ?? [];
    const file = this.value as Record<string, Fields | undefined> | undefined;
    const entries = policy
      ? (file?.policies?.[policy] as Fields | undefined)?.overrides
      : file?.[list!];
    const origin = Array.isArray(entries) ? this.origins.get(entries[Number(index)]) : undefined;
    if (!origin) return { documents: this.documents, field };
    return { documents: [origin.document], field: `${list}.${origin.index}${rest ?? ''}` };
  }
}
