import { Injectable } from '@nestjs/common';
import { hashSecretKey, isHashedKey } from '@spillway/contracts/keys';
import { nextSlice, sliceIsOver } from '../../platform';
import { PolicyHooks } from '../../policies';
import { UsageIntake } from '../intake/usage-intake';
import { getOrAdd } from '../maps';
import { History } from './history';
import { withKeysRenamed, withNotesEdited, withoutKey, type NoteEdit } from './key-edits';
import { BY_SECOND, DAY, KEYS, MINUTE, roundDown, SUMMED_STEPS, TOTALS } from './layout';
import type { Span } from './layout';
import type { Page } from './pages';
import { PagesStore, type Selection, type StoredPage } from './pages.store';
import { Rollup } from './rollup';
import { clearTally, newTally, REJECTED_ELSEWHERE } from './tally';

const SPANS_PER_LOOKUP = 500;

const hashed = (key: string): string => (isHashedKey(key) ? key : hashSecretKey(key));

const withoutPrefix: NoteEdit = (note) =>
  note.kind === 'limit' ? { ...note, limit: { ...note.limit, prefix: undefined } } : note;

/** Takes the text of keys out of every page: one that is erased, or all that have become secret. */
@Injectable()
export class KeyRemoval {
  constructor(
    private readonly store: PagesStore,
    private readonly history: History,
    private readonly rollup: Rollup,
    private readonly intake: UsageIntake,
    hooks: PolicyHooks,
  ) {
    hooks.onErase((policy, key) => this.erase(policy, key));
    hooks.onKeysSecret((policy) => this.hashKeys(policy));
  }

  /** Its calls stay in the policy's totals, which name no key. */
  private async erase(policy: string, key: string): Promise<void> {
    await this.emptyJournal();
    await this.editPages({ sheet: KEYS, policies: [policy], keys: [key] }, (page) =>
      withoutKey(page, key),
    );
    await this.editRefusers(policy, (refuser) => (refuser === key ? undefined : refuser));
  }

  /** Each key's history goes on under its hash. */
  private async hashKeys(policy: string): Promise<void> {
    await this.emptyJournal();
    await this.inBatches({ sheet: KEYS, policies: [policy] }, async (stored, version) => {
      const blocks = new Map<number, Page[]>();
      for (const page of stored) getOrAdd(blocks, page.minute, (): Page[] => []).push(page);
      const rewritten: Page[][] = [];
      for (const pages of blocks.values()) {
        const renamed = await withKeysRenamed(pages, hashed, withoutPrefix);
        if (renamed) rewritten.push(renamed);
      }
      if (rewritten.length === 0) return;
      const replaced = rewritten.map((pages) => pages[0]!);
      await this.store.rewrite(version, { journalIds: [], replaced, pages: rewritten.flat() });
    });
    await this.editRefusers(policy, hashed);
  }

  private async emptyJournal(): Promise<void> {
    await this.intake.flush();
    await this.rollup.drain();
  }

  /** A policy's keys are also named by the keys, of any policy, whose calls they refused. */
  private async editRefusers(
    policy: string,
    rename: (key: string) => string | undefined,
  ): Promise<void> {
    const refused = new Set<string>();
    const tally = newTally();
    const days = await this.spansOf(DAY);
    const cover = { spans: days, fromSecond: 0, toSecond: Infinity };
    await this.history.scan({ sheet: TOTALS, limitedOnly: true }, cover, (entry) => {
      if (entry.nextCell() && entry.addTo(clearTally(tally))[REJECTED_ELSEWHERE])
        refused.add(entry.key());
    });
    const edit: NoteEdit = (note) =>
      note.kind === 'refuser' && note.policy === policy && note.key !== undefined
        ? { ...note, key: rename(note.key) }
        : note;
    await this.editPages({ sheet: KEYS, policies: [...refused], limitedOnly: true }, (page) =>
      withNotesEdited(page, edit),
    );
  }

  private editPages(selection: Selection, edit: (page: Page) => Buffer | undefined): Promise<void> {
    return this.inBatches(selection, async (stored, version) => {
      const changed: StoredPage[] = [];
      for (const page of stored) {
        const data = edit(page);
        if (data) changed.push({ ...page, data });
        if (sliceIsOver()) await nextSlice();
      }
      if (changed.length > 0) await this.store.replaceData(version, changed);
    });
  }

  /** A batch is of one step, and has all the selected pages of its blocks. */
  private async inBatches(
    selection: Selection,
    rewrite: (stored: StoredPage[], readAtVersion: number) => Promise<void>,
  ): Promise<void> {
    const { policies } = selection;
    const daysInUse = await this.store.sizes({ sheet: KEYS, policies }, await this.spansOf(DAY));
    if (daysInUse.size === 0) return;
    for (const step of [BY_SECOND, ...SUMMED_STEPS]) {
      const spans = (await this.spansOf(step)).filter(({ minute }) =>
        daysInUse.has(roundDown(minute, DAY / MINUTE)),
      );
      for await (const batch of this.history.batches(selection, spans)) {
        await this.rollup.rewriting(async ({ version }) =>
          rewrite(await this.store.pages(selection, batch), version),
        );
      }
    }
  }

  private async spansOf(step: number): Promise<Span[]> {
    const spans: Span[] = [];
    for (let more = true; more;) {
      const next = await this.store.spansAfter(
        KEYS,
        spans.at(-1) ?? { step, minute: 0 },
        SPANS_PER_LOOKUP,
      );
      spans.push(...next);
      more = next.length === SPANS_PER_LOOKUP;
    }
    return spans;
  }
}
