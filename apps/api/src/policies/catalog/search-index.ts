import type { Override } from '@spillway/contracts';
import { visitAll } from '../../platform/slices';
import { layersOf } from './override-stack';

const BLOCK_LENGTH = 16;
const WORD_BITS = 32;
/** A term is a trigram's hash, a plan's hash, or "blocked". */
const TRIGRAM_BITS = 12;
const PLAN_TERMS = 255;
const FIRST_PLAN_TERM = 2 ** TRIGRAM_BITS;
const BLOCKED_TERM = FIRST_PLAN_TERM + PLAN_TERMS;

export interface SearchTerms {
  contains?: string;
  plan?: string;
  blocked?: boolean;
}

function eachTerm(
  { contains = '', plan, blocked }: SearchTerms,
  visit: (term: number) => void,
): void {
  const text = contains.toLowerCase();
  for (let end = 2; end < text.length; end++) {
    const trigram =
      (text.charCodeAt(end - 2) << 20) ^ (text.charCodeAt(end - 1) << 10) ^ text.charCodeAt(end);
    visit(Math.imul(trigram, 0x9e3779b1) >>> (WORD_BITS - TRIGRAM_BITS));
  }
  if (blocked) visit(BLOCKED_TERM);
  if (plan === undefined) return;
  let hash = 0;
  for (let at = 0; at < plan.length; at++) hash = (hash * 31 + plan.charCodeAt(at)) % PLAN_TERMS;
  visit(FIRST_PLAN_TERM + hash);
}

/** None for a search that an index cannot narrow, such as one for two letters. */
export function termsOf(search: SearchTerms): number[] {
  const terms = new Set<number>();
  eachTerm(search, (term) => terms.add(term));
  return [...terms];
}

/**
 * Tells which of a fixed list of overrides may match a search: for each term, one bit for each
 * block of rows that has it. It takes about 40 bytes a row, and is built in the background.
 */
export class SearchIndex<Rule extends Override> {
  isBuilt = false;
  private readonly rows: Rule[] = [];
  private readonly wordsPerTerm: number;
  private readonly bits: Int32Array;

  constructor(inKeyOrder: Iterable<Rule>, size: number) {
    this.wordsPerTerm = Math.ceil(size / BLOCK_LENGTH / WORD_BITS);
    this.bits = new Int32Array((BLOCKED_TERM + 1) * this.wordsPerTerm);
    void visitAll(inKeyOrder, (rule) => this.append(rule)).then(() => (this.isBuilt = true));
  }

  /** In key order, from `fromKey` on. Each row that has all the terms is among them. */
  *candidates(terms: number[], fromKey: string): Generator<Rule> {
    const { rows, bits, wordsPerTerm } = this;
    const endsBefore = (block: number): boolean =>
      rows[Math.min((block + 1) * BLOCK_LENGTH, rows.length) - 1]!.key < fromKey;
    for (let word = 0; word < wordsPerTerm; word++) {
      let blocks = -1;
      for (let at = 0; at < terms.length && blocks !== 0; at++)
        blocks &= bits[terms[at]! * wordsPerTerm + word]!;
      if (blocks === 0 || endsBefore((word + 1) * WORD_BITS - 1)) continue;
      for (; blocks !== 0; blocks &= blocks - 1) {
        const start =
          (word * WORD_BITS + WORD_BITS - 1 - Math.clz32(blocks & -blocks)) * BLOCK_LENGTH;
        for (const row of rows.slice(start, start + BLOCK_LENGTH))
          if (row.key >= fromKey) yield row;
      }
    }
  }

  private append(rule: Rule): void {
    const block = Math.floor((this.rows.push(rule) - 1) / BLOCK_LENGTH);
    const [word, bit] = [Math.floor(block / WORD_BITS), 1 << (block % WORD_BITS)];
    const mark = (term: number): void => void (this.bits[term * this.wordsPerTerm + word]! |= bit);
    eachTerm({ contains: rule.key, blocked: rule.capacity === 0 }, mark);
    for (const { note, plan } of layersOf(rule)) eachTerm({ contains: note, plan }, mark);
  }
}
