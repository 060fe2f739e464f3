import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import {
  Document,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  parseDocument,
  visit,
  type Pair,
  type YAMLError,
} from 'yaml';
import type { FieldError } from './http/problem';

export { LayeredConfig } from './layered-config';

/** Left empty, these are simply not there. */
const REMARKS = ['note', 'keyedBy', 'protects'];
/** Fields that hold text. Unquoted, 007 would otherwise become the number 7, which is another key. */
const TEXT_FIELDS = new Set([
  ...REMARKS,
  'key',
  'keyPrefix',
  'plan',
  'name',
  'policy',
  'mode',
  'domain',
  'value',
]);
const MAX_ALIASES = 100_000;

const nameOf = (pair: Pair): string => String(isScalar(pair.key) ? pair.key.value : pair.key);

export class UnreadableFile extends Error {
  constructor(
    message: string,
    readonly fields: FieldError[] = [],
  ) {
    super(message);
  }
}

/** A YAML or JSON file, which can tell on which line a field is. */
export class ConfigDocument {
  readonly value: unknown;
  private readonly lines = new LineCounter();
  private readonly document: Document;

  constructor(
    readonly name: string,
    bytes: Uint8Array,
  ) {
    const options = { lineCounter: this.lines, prettyErrors: false, stringKeys: true, merge: true };
    const text = textOf(name, bytes);
    this.document = parseDocument(text, options);
    // Later errors mostly follow from the first.
    const [fault] = [...this.document.errors, ...this.document.warnings];
    if (fault) {
      const { line } = this.lines.linePos(fault.pos[0]);
      throw new UnreadableFile(`${name} cannot be read`, [
        { field: '', line, message: explain(fault, text.split('\n')[line - 1] ?? '') },
      ]);
    }
    try {
      keepTextAsWritten(this.document);
      // Through JSON, which also refuses an alias that holds itself.
      this.value = JSON.parse(JSON.stringify(this.document.toJS({ maxAliasCount: MAX_ALIASES })));
    } catch (error) {
      throw new UnreadableFile(
        `${name} cannot be read: ${(error as Error).message.split('\n')[0]}`,
      );
    }
    if (this.value === null) throw new UnreadableFile(`${name} is empty`);
  }

  withLines(errors: FieldError[]): FieldError[] {
    return errors.map((error) => ({ ...error, line: this.placeOf(error.field).line }));
  }

  /** Whether a field has nothing after its colon, as opposed to a `null` that was written out. */
  isLeftEmpty(path: string[]): boolean {
    const node = this.document.getIn(path, true);
    return isScalar(node) && node.source === '';
  }

  /** The line of as much of a dotted path as the file has, and what is left of it. Names may hold dots themselves. */
  placeOf(field: string): { line: number | undefined; rest: string } {
    let node: unknown = this.document.contents;
    let offset: number | undefined;
    for (let rest = `${field}.`; ;) {
      const [child] = childrenOf(node)
        .filter(({ name }) => rest.startsWith(`${name}.`))
        .sort((a, b) => b.name.length - a.name.length);
      if (!child)
        return { line: offset === undefined ? undefined : this.lines.linePos(offset).line, rest };
      rest = rest.slice(child.name.length + 1);
      node = child.value;
      if (isNode(child.start)) offset = child.start.range?.[0];
    }
  }
}

/** Each document of a YAML file as a file of its own, in which its lines keep their numbers. */
export function splitDocuments(name: string, bytes: Uint8Array): string[] {
  const text = textOf(name, bytes);
  const documents = parseAllDocuments(text).filter(({ contents }) => !isScalar(contents));
  if (documents.length === 0) return [text];
  return documents.map(
    ({ range: [start, , end] }) =>
      text.slice(0, start).replace(/[^\n]/g, '') + text.slice(start, end),
  );
}

function textOf(name: string, bytes: Uint8Array): string {
  return decode(name, bytes).replace(/\r\n?/g, '\n');
}

/** The parser's words, except for causes that they would not lead anyone to. */
function explain({ code, message }: YAMLError, line: string): string {
  if (code === 'MULTIPLE_DOCS')
    return 'A second document starts here. A config file is one document';
  if (/^\s*\/[/*]/.test(line)) return 'JSON has no comments, and those of YAML start with #';
  return line.includes('\u00a0')
    ? `${message}. The line holds a no-break space, which is not a space to YAML`
    : message;
}

function childrenOf(node: unknown): { name: string; start: unknown; value: unknown }[] {
  if (isMap(node))
    return node.items.map((pair) => ({ name: nameOf(pair), start: pair.key, value: pair.value }));
  if (!isSeq(node)) return [];
  return node.items.flatMap((item, index) => {
    const names = [
      String(index),
      ...(isMap(item) && item.has('name') ? [String(item.get('name'))] : []),
    ];
    return names.map((name) => ({ name, start: item, value: item }));
  });
}

function decode(name: string, bytes: Uint8Array): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new UnreadableFile(`${name} is not UTF-8. Save it again as that`);
  }
}

/** YAML and many tools write a space before the time, or an offset without its colon. */
function asRfc3339(time: string): string {
  return time.replace(/^(\S+) ([\d:.]+) ?/, '$1T$2').replace(/([+-]\d\d)(\d\d)$/, '$1:$2');
}

function keepTextAsWritten(document: Document): void {
  visit(document, {
    Pair(_, pair, ancestors) {
      const owner = ancestors.findLast(isPair);
      const isCost = owner !== undefined && nameOf(owner) === 'costs';
      const { value } = pair;
      if (nameOf(pair) === 'expiresAt' && isScalar(value) && typeof value.value === 'string')
        value.value = asRfc3339(value.value);
      if (!TEXT_FIELDS.has(nameOf(pair)) || isCost || !isScalar(value)) return undefined;
      if (value.value === null) return REMARKS.includes(nameOf(pair)) ? visit.REMOVE : undefined;
      if (typeof value.value !== 'string') value.value = value.source;
      return undefined;
    },
  });
}

export function toYaml(config: object, schemaUrl: string): string {
  // Quoted also for YAML 1.1 readers, to which a bare `off` is false.
  const document = new Document(config, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  document.commentBefore = ` yaml-language-server: $schema=${schemaUrl}`;
  return document.toString({ lineWidth: 0 });
}
