import {
  identityOf,
  OverrideIndex,
  type Override,
  type OverrideIdentity,
  type PartialLimit,
} from '@spillway/contracts';
import { isHashedKey } from '@spillway/contracts/keys';
import { createRequire } from 'node:module';
import type * as SortedBTree from 'sorted-btree';
import { shapeOf, SHAPES } from './limit-shapes';
import { isIn, LAYERS, mergeInOrder, type LayerFilter } from './override-order';
import { layersOf, liveLayersOf } from './override-stack';
import { SearchIndex, termsOf, type SearchTerms } from './search-index';

// Node, the bundler and the test runner disagree on what a CommonJS default export is.
const { default: BTree } = createRequire(import.meta.url)('sorted-btree') as typeof SortedBTree;
type Tree<Value> = SortedBTree.default<string, Value>;

const MIN_INDEXED_SIZE = 2000;
const MAX_EDITS_SINCE_INDEXED = 2000;

const compareKeys = (a: string, b: string): number => (a < b ? -1 : a === b ? 0 : 1);

/**
 * An override index on B-trees. Unlike a Map's, their growth never pauses the process to rehash,
 * they list keys in order, and a copy shares its nodes, so it costs the same at any size.
 */
export class OverrideTree<Rule extends Override> extends OverrideIndex<Rule, Tree<Rule>> {
  /** How many overrides depend on each setting of the policy, so that changing it needs no scan. */
  readonly planUse: Map<string, number>;
  private readonly shapeUse: number[];
  /** Prefixes, and keys that are not hashes. */
  unhashed: number;
  private indexed?: { index: SearchIndex<Rule>; added: OverrideTree<Rule>; removed: Set<Rule> };

  /** Empty, or a copy of `source`. */
  constructor(source?: OverrideTree<Rule>) {
    super(
      (match, temporary) =>
        source?.layer(match, temporary).clone() ?? new BTree(undefined, compareKeys),
    );
    this.planUse = new Map(source?.planUse);
    this.shapeUse = source ? [...source.shapeUse] : SHAPES.map(() => 0);
    this.unhashed = source?.unhashed ?? 0;
    this.prefixesOfLength = new Map(source?.prefixesOfLength);
    this.prefixLengths = source?.prefixLengths ?? [];
    if (!source?.indexed) return;
    const { index, added, removed } = source.indexed;
    this.indexed = { index, added: new OverrideTree(added), removed: new Set(removed) };
  }

  get temporaryCount(): number {
    return this.layer('exact', true).size + this.layer('prefix', true).size;
  }

  /** How many overrides have a limit of their own whose shape passes the test. */
  countLimits(test: (shape: PartialLimit) => boolean): number {
    return this.shapeUse.reduce(
      (total, uses, shape) => (uses > 0 && test(SHAPES[shape]!) ? total + uses : total),
      0,
    );
  }

  override set(rule: Rule): void {
    const replaced = this.add(rule);
    if (!replaced) return;
    this.count(replaced, -1);
    this.count(rule, 1);
    super.set(rule);
  }

  /** Sets an override unless one has its identity, and then returns that one. A new one costs a single descent. */
  add(rule: Rule): Rule | undefined {
    const layer = this.layer(rule.match, rule.expiresAt !== undefined);
    if (!layer.setIfNotPresent(rule.key, rule)) return layer.get(rule.key);
    if (rule.match === 'prefix') this.countPrefix(rule.key.length, 1);
    this.count(rule, 1);
    return undefined;
  }

  override delete(identity: OverrideIdentity): void {
    this.count(this.get(identity), -1);
    super.delete(identity);
  }

  /** The overrides that name exactly this key and match, the temporary one first. */
  ofKey(key: string, match: Override['match'] = 'exact'): Rule[] {
    return [true, false].flatMap((temporary) => this.get({ key, match, temporary }) ?? []);
  }

  /** Every live override that sets a limit for the key, layer by layer. The first is the one in force. */
  matching(key: string, epochMs: number): Rule[] {
    const prefixes = this.prefixLengths.filter((length) => length <= key.length);
    return [
      ...this.ofKey(key),
      ...prefixes.flatMap((length) => this.ofKey(key.slice(0, length), 'prefix')),
    ].flatMap((rule) => (rule.noteOnly ? [] : liveLayersOf(rule, epochMs)));
  }

  /** By key, from `fromKey` on. */
  inOrder(filter: LayerFilter = {}, fromKey?: string): Generator<Rule> {
    return mergeInOrder(
      LAYERS.filter((layer) => isIn(filter, layer)).map(({ match, temporary }) =>
        this.layer(match, temporary).values(fromKey),
      ),
    );
  }

  /**
   * As `inOrder`, less most of the overrides that cannot match. The first search of a large tree
   * starts an index, which its copies keep until too much has changed.
   */
  candidates(search: LayerFilter & SearchTerms, fromKey: string): Generator<Rule> {
    const terms = termsOf(search);
    if (terms.length === 0 || this.size < MIN_INDEXED_SIZE) return this.inOrder(search, fromKey);
    this.indexed ??= {
      index: new SearchIndex(this.inOrder(), this.size),
      added: new OverrideTree(),
      removed: new Set(),
    };
    const { index, added, removed } = this.indexed;
    if (!index.isBuilt) return this.inOrder(search, fromKey);

    function* remaining(): Generator<Rule> {
      for (const rule of index.candidates(terms, fromKey)) {
        if (!removed.has(rule) && isIn(search, identityOf(rule))) yield rule;
      }
    }
    return mergeInOrder([remaining(), added.inOrder(search, fromKey)]);
  }

  protected override inForce(
    match: Override['match'],
    key: string,
    epochMs: number,
  ): Rule | undefined {
    const rule = super.inForce(match, key, epochMs);
    return rule?.noteOnly ? undefined : rule;
  }

  private noteForIndex(rule: Rule, change: 1 | -1): void {
    const { added, removed } = this.indexed!;
    if (change === 1) added.set(rule);
    else if (added.get(identityOf(rule)) === rule) added.delete(identityOf(rule));
    else removed.add(rule);
    if (added.size + removed.size > MAX_EDITS_SINCE_INDEXED) this.indexed = undefined;
  }

  private count(rule: Rule | undefined, change: 1 | -1): void {
    if (!rule) return;
    if (this.indexed) this.noteForIndex(rule, change);
    if (rule.match === 'prefix' || !isHashedKey(rule.key)) this.unhashed += change;
    if (rule.covers) for (const layer of layersOf(rule)) this.countLimit(layer, change);
    else if (!rule.noteOnly) this.countLimit(rule, change);
  }

  private countLimit(layer: Rule, change: 1 | -1): void {
    if (layer.plan === undefined) return void (this.shapeUse[shapeOf(layer)]! += change);
    const uses = (this.planUse.get(layer.plan) ?? 0) + change;
    if (uses === 0) this.planUse.delete(layer.plan);
    else this.planUse.set(layer.plan, uses);
  }
}
