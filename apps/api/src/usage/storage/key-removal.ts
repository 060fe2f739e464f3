import { Injectable } from '@nestjs/common';
import { HASHED_KEY } from '@spillway/contracts/keys';
import { batchesOf, inWorker, nextSlice, sliceIsOver } from '../../platform';
import { PolicyHooks } from '../../policies';
import { UsageIntake } from '../intake/usage-intake';
import { StatementWriter } from '../statements/statement-writer';
import { UsageSettings } from '../usage-settings';
import type { CellVisitor } from './cell';
import { History } from './history';
import { HistoryRowsStore } from './history-rows.store';
import { HistoryWriter, ROWS_PER_CHANGE } from './history-writer';
import {
  CellEditor,
  hashed,
  withNotesEdited,
  withoutKey,
  withoutPrefix,
  type hashPages,
  type NoteEdit,
} from './key-edits';
import {
  BY_SECOND,
  DAY,
  keptFrom,
  KEYS,
  MINUTE,
  minuteOf,
  nowSecond,
  PACKED_STEPS,
  roundDown,
  TOTALS,
  type BlockSpan,
} from './layout';
import type { Page } from './pages';
import { PagesStore, type Selection, type StoredPage } from './pages.store';
import { Rollup } from './rollup';
import { clearTally, newTally, REJECTED_ELSEWHERE } from './tally';

/**
 * Takes the text of keys out of stored usage: one that is erased, or all that have become secret.
 * It goes from pages to rows to statements, as a key may meanwhile be moving the same way.
 */
@Injectable()
export class KeyRemoval {
  constructor(
    private readonly store: PagesStore,
    private readonly rows: HistoryRowsStore,
    private readonly writer: HistoryWriter,
    private readonly statements: StatementWriter,
    private readonly history: History,
    private readonly settings: UsageSettings,
    private readonly rollup: Rollup,
    private readonly intake: UsageIntake,
    hooks: PolicyHooks,
  ) {
    hooks.onErase((policy, key) => this.erase(policy, key));
    hooks.provideCustomerPolicies((id) => this.policiesBilling(id));
    hooks.onKeysSecret((policy) => this.hashKeys(policy));
  }

  /** Its calls stay in the policy's totals, which name no key. */
  private async erase(policy: string, key: string): Promise<void> {
    await this.emptyJournal();
    await this.editPages({ sheet: KEYS, policies: [policy], keys: [key] }, (page) =>
      withoutKey(page, key),
    );
    await this.rollup.rewriting(({ version }) =>
      this.store.commit(version, (sql) => this.rows.deleteKey(sql, policy, key)),
    );
    await this.editRefusers(policy, (refuser) => (refuser === key ? undefined : refuser));
    await this.statements.erase(key, policy);
  }

  private async policiesBilling(id: string): Promise<string[]> {
    await this.statements.catchUp();
    return this.statements.policiesNaming(id);
  }

  /** Each key's history goes on under its hash. */
  private async hashKeys(policy: string): Promise<void> {
    await this.emptyJournal();
    await this.inBatches({ sheet: KEYS, policies: [policy] }, async (stored, version) => {
      const batches = await inWorker<typeof hashPages>('hashPages', stored, undefined);
      if (batches.length > 0) await this.store.rewrite(version, batches);
    });
    await this.editRows(
      policy,
      { keys: `key <> '' AND key !~ '${HASHED_KEY.source}'` },
      withoutPrefix,
      hashed,
    );
    await this.editRefusers(policy, hashed);
    await this.statements.hashKeys(policy);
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
    await this.scanDays({ sheet: TOTALS, limitedOnly: true }, (cell, _, name) => {
      if (cell.addTo(clearTally(tally))[REJECTED_ELSEWHERE]) refused.add(name);
    });
    const edit: NoteEdit = (note) =>
      note.kind === 'refuser' && note.policy === policy && note.key !== undefined
        ? { ...note, key: rename(note.key) }
        : note;
    await this.editPages({ sheet: KEYS, policies: [...refused], limitedOnly: true }, (page) =>
      withNotesEdited(page, edit),
    );
    const wasRefused = 'rejected_elsewhere IS NOT NULL';
    const namesPolicy = `strpos(details::text, '"${policy}\\"') > 0`;
    for (const name of refused)
      await this.editRows(
        name,
        { totals: wasRefused, keys: `${wasRefused} AND ${namesPolicy}` },
        edit,
      );
  }

  /** `where` has conditions in SQL: on the policy's totals in a block, and on its keys' rows. */
  private async editRows(
    policy: string,
    where: { totals?: string; keys: string },
    edit: NoteEdit,
    rename = (key: string): string => key,
  ): Promise<void> {
    for (const block of await this.rows.blocksOf(KEYS, policy, where.totals)) {
      for (const ids of batchesOf(await this.rows.idsIn(block, where.keys), ROWS_PER_CHANGE)) {
        await this.writer.change(async (changes) => {
          for (const row of (await this.rows.read(ids)).values()) {
            const editor = new CellEditor(edit);
            editor.edited(row.tally);
            const key = rename(row.key);
            if (editor.hasChanged || key !== row.key) changes.move(row, key);
          }
        });
      }
    }
  }

  private scanDays(selection: Selection, visit: CellVisitor): Promise<void> {
    const spans: BlockSpan[] = [];
    // Retention may not yet have deleted the day before the first.
    const from = keptFrom(this.settings.retentionDays) - DAY;
    for (let day = from; day < nowSecond() + DAY; day += DAY)
      spans.push({ step: DAY, minute: minuteOf(day) });
    const slots = { from, seconds: DAY };
    return this.history.scan(selection, { spans, fromSecond: 0, toSecond: Infinity, slots }, visit);
  }

  private editPages(selection: Selection, edit: (page: Page) => Buffer | undefined): Promise<void> {
    return this.inBatches(selection, async (stored, version) => {
      const changed: StoredPage[] = [];
      for (const page of stored) {
        const data = edit(page);
        if (data) changed.push({ ...page, data });
        if (sliceIsOver()) await nextSlice();
      }
      if (changed.length > 0)
        await this.store.commit(version, (sql) => this.store.replaceData(sql, changed));
    });
  }

  /** A batch is of one step, and has all the selected pages of its blocks. */
  private async inBatches(
    selection: Selection,
    rewrite: (stored: StoredPage[], readAtVersion: number) => Promise<void>,
  ): Promise<void> {
    const daysInUse = new Set<number>();
    await this.scanDays({ sheet: TOTALS, keys: selection.policies }, ({ second }) =>
      daysInUse.add(roundDown(second, DAY)),
    );
    if (daysInUse.size === 0) return;
    for (const step of [BY_SECOND, ...PACKED_STEPS]) {
      const spans = (await this.store.spansOf(KEYS, step)).filter(({ minute }) =>
        daysInUse.has(roundDown(minute * MINUTE, DAY)),
      );
      for await (const batch of this.history.batches(selection, spans)) {
        await this.rollup.rewriting(async ({ version }) =>
          rewrite(await this.store.pages(selection, batch), version),
        );
      }
    }
  }
}
