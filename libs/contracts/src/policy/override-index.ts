import type { OverrideIdentity, OverrideRule } from './override';

type Match = OverrideRule['match'];

/** The overrides of one match and permanence, by key. */
export interface OverrideLayer<Rule> {
  readonly size: number;
  get(key: string): Rule | undefined;
  has(key: string): boolean;
  set(key: string, rule: Rule): unknown;
  delete(key: string): boolean;
  values(): Iterable<Rule>;
}

export function hasEnded(rule: OverrideRule, epochMs: number): boolean {
  return rule.expiresAt !== undefined && Date.parse(rule.expiresAt) <= epochMs;
}

function resumed<Rule extends OverrideRule>(ended: Rule, epochMs: number): Rule | undefined {
  return ended.covers?.find((covered) => !hasEnded(covered, epochMs)) as Rule | undefined;
}

/** One policy's overrides, indexed so that a lookup's time does not grow with their number. */
export class OverrideIndex<
  Rule extends OverrideRule = OverrideRule,
  Layer extends OverrideLayer<Rule> = OverrideLayer<Rule>,
> {
  private readonly permanent: Record<Match, Layer>;
  private readonly temporary: Record<Match, Layer>;
  protected prefixesOfLength = new Map<number, number>();
  /** Longest first. There are at most as many as a key has characters. */
  protected prefixLengths: readonly number[] = [];

  constructor(
    newLayer = (() => new Map<string, Rule>()) as unknown as (
      match: Match,
      temporary: boolean,
    ) => Layer,
  ) {
    this.permanent = { exact: newLayer('exact', false), prefix: newLayer('prefix', false) };
    this.temporary = { exact: newLayer('exact', true), prefix: newLayer('prefix', true) };
  }

  get size(): number {
    return this.layers().reduce((total, layer) => total + layer.size, 0);
  }

  *rules(): Generator<Rule> {
    for (const layer of this.layers()) yield* layer.values();
  }

  get({ key, match, temporary }: OverrideIdentity): Rule | undefined {
    return this.layer(match, temporary).get(key);
  }

  set(rule: Rule): void {
    const layer = this.layer(rule.match, rule.expiresAt !== undefined);
    if (rule.match === 'prefix' && !layer.has(rule.key)) this.countPrefix(rule.key.length, 1);
    layer.set(rule.key, rule);
  }

  delete({ key, match, temporary }: OverrideIdentity): void {
    const existed = this.layer(match, temporary).delete(key);
    if (existed && match === 'prefix') this.countPrefix(key.length, -1);
  }

  /** The override in force: exact, else the longest prefix; a live temporary one before a permanent. */
  find(key: string, epochMs: number): Rule | undefined {
    const exact = this.inForce('exact', key, epochMs);
    if (exact) return exact;
    for (const length of this.prefixLengths) {
      if (length > key.length) continue;
      const byPrefix = this.inForce('prefix', key.slice(0, length), epochMs);
      if (byPrefix) return byPrefix;
    }
    return undefined;
  }

  /** An index that shares this one's exact overrides, and whose prefixes can change apart from it. */
  withOwnPrefixes(): OverrideIndex<Rule> {
    const fork = new OverrideIndex<Rule>((match, temporary) =>
      match === 'exact' ? this.layer(match, temporary) : new Map(),
    );
    for (const { prefix } of [this.permanent, this.temporary]) {
      for (const rule of prefix.values()) fork.set(rule);
    }
    return fork;
  }

  protected layer(match: Match, temporary: boolean): Layer {
    return (temporary ? this.temporary : this.permanent)[match];
  }

  protected inForce(match: Match, key: string, epochMs: number): Rule | undefined {
    const temporary = this.temporary[match].get(key);
    if (!temporary) return this.permanent[match].get(key);
    if (!hasEnded(temporary, epochMs)) return temporary;
    return resumed(temporary, epochMs) ?? this.permanent[match].get(key);
  }

  protected countPrefix(length: number, change: 1 | -1): void {
    const before = this.prefixesOfLength.get(length) ?? 0;
    if (before + change === 0) this.prefixesOfLength.delete(length);
    else this.prefixesOfLength.set(length, before + change);
    if (before === 0 || before + change === 0) {
      this.prefixLengths = [...this.prefixesOfLength.keys()].sort((a, b) => b - a);
    }
  }

  private layers(): Layer[] {
    return [...Object.values<Layer>(this.permanent), ...Object.values<Layer>(this.temporary)];
  }
}
