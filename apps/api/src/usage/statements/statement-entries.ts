import type { StatementCounts } from '@spillway/contracts';
import { ByteWriter } from '../storage/bytes';
import { writeEntry } from '../storage/entries';
import { unpack, type Packed } from '../storage/format';
import { sectionsOf, type Section } from '../storage/journal';
import { KEYS } from '../storage/layout';
import { PAGE_BYTES } from '../storage/pages';
import * as t from '../storage/tally';

/*
 * A statement's counts travel as packed entries, in a journal of their own. Usage notes in each
 * tally how much of it went that way, so that the rest can follow, once and only once, when a policy
 * becomes per-customer after its calls were stored.
 */

export function statedOf(tally: t.Tally): StatementCounts {
  return {
    admitted: tally[t.STATED_ADMITTED]!,
    admittedTokens: tally[t.STATED_TOKENS]! - tally[t.STATED_REFUNDS]!,
    rejected: tally[t.STATED_REJECTED]!,
  };
}

export function addCounts(total: StatementCounts, more: StatementCounts): void {
  total.admitted += more.admitted;
  total.admittedTokens += more.admittedTokens;
  total.rejected += more.rejected;
}

/** What statements have yet to be told of a tally; undefined if nothing. */
export function unstatedOf(tally: t.Tally): StatementCounts | undefined {
  const stated = statedOf(tally);
  const admitted = tally[t.ADMITTED]! - stated.admitted;
  const admittedTokens = t.settledTokensOf(tally) - stated.admittedTokens;
  const rejected = t.rejectedOf(tally) - stated.rejected;
  return admitted || admittedTokens || rejected
    ? { admitted, admittedTokens, rejected }
    : undefined;
}

function setStated(
  tally: t.Tally,
  { admitted, admittedTokens, rejected }: StatementCounts,
): t.Tally {
  tally[t.STATED_ADMITTED] = Math.max(0, admitted);
  tally[t.STATED_TOKENS] = Math.max(0, admittedTokens);
  tally[t.STATED_REFUNDS] = Math.max(0, -admittedTokens);
  tally[t.STATED_REJECTED] = Math.max(0, rejected);
  return tally;
}

export function markStated(tally: t.Tally): t.Tally {
  const admittedTokens = t.settledTokensOf(tally);
  return setStated(tally, {
    admitted: tally[t.ADMITTED]!,
    admittedTokens,
    rejected: t.rejectedOf(tally),
  });
}

export interface StatementEntry {
  policy: string;
  second: number;
  key: string;
  counts: StatementCounts;
}

/** Those of one row of the statements' journal. */
export function* entriesIn(row: Packed): Generator<StatementEntry> {
  const tally = t.newTally();
  for (const { policy, second, entries } of sectionsOf(unpack(row))) {
    while (entries.next() && entries.nextCell()) {
      const counts = statedOf(entries.addTo(t.clearTally(tally)));
      yield { policy, second, key: entries.key(), counts };
    }
  }
}

const entry = t.newTally();

/** Collects entries for the statements' journal. */
export class StatementEntries {
  private readonly finished: Section[] = [];
  private readonly out = new ByteWriter();
  private policy = '';
  private second = 0;

  add(policy: string, second: number, key: string, counts: StatementCounts): void {
    if (policy !== this.policy || second !== this.second || this.out.length >= PAGE_BYTES) {
      this.finishSection();
      [this.policy, this.second] = [policy, second];
    }
    writeEntry(this.out, key, '', setStated(entry, counts));
  }

  /** Adds what is unstated of a tally, and marks it. Says whether there was any. */
  state(policy: string, second: number, key: string, tally: t.Tally): boolean {
    const counts = unstatedOf(tally);
    if (!counts) return false;
    this.add(policy, second, key, counts);
    markStated(tally);
    return true;
  }

  sections(): Section[] {
    this.finishSection();
    return this.finished;
  }

  private finishSection(): void {
    if (this.out.length === 0) return;
    const { policy, second } = this;
    this.finished.push({ sheet: KEYS, limited: false, policy, second, entries: this.out.take() });
  }
}
