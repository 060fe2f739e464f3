import { Injectable } from '@nestjs/common';
import type {
  AuditEntry,
  AuditOverridesQuery,
  AuditQuery,
  ChangeDiff,
  OverrideChange,
  Page,
  RollbackQuery,
} from '@spillway/contracts';
import { assertMayUsePolicy, type Actor } from '../../access';
import { AuditLog } from '../../audit';
import { pageOf, Problem } from '../../platform';
import { ChangeLogStore } from '../catalog/change-log.store';
import {
  decodePart,
  overrideOf,
  type ItemChange,
  type LoggedChange,
} from '../catalog/logged-change';
import { asLayerChange } from '../catalog/override-stack';
import type { ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { changeDiffOf } from '../changes/diffs';
import { PolicyHooks } from '../policy-hooks';
import { HistoryStore } from './history.store';
import { Rollback } from './rollback';

const CURSOR = /^(\d{1,6})\.(\d{1,6})$/;

@Injectable()
export class HistoryService {
  constructor(
    private readonly audit: AuditLog,
    private readonly log: ChangeLogStore,
    private readonly store: HistoryStore,
    private readonly writer: ChangeWriter,
    private readonly hooks: PolicyHooks,
  ) {}

  /** A key's history also has the changes that touched it among many others. */
  async list(query: AuditQuery, actor: Actor): Promise<Page<AuditEntry>> {
    const { key, policy, version } = query;
    const shared = key === undefined ? [] : await this.store.partsWithKey(key, policy, version);
    return this.audit.list(query, actor, shared);
  }

  get(id: number, actor: Actor): Promise<AuditEntry> {
    return this.audit.get(id, actor);
  }

  /** Each override that an audit entry's change touched. */
  async overridesOf(
    id: number,
    { limit, key, cursor = '0.0' }: AuditOverridesQuery,
    actor: Actor,
  ): Promise<Page<OverrideChange>> {
    const { version, policy } = await this.audit.get(id, actor);
    const [firstPart, firstIndex] = CURSOR.exec(cursor)?.slice(1).map(Number) ?? [];
    if (firstPart === undefined)
      throw Problem.invalidField('cursor', 'must be the nextCursor of an earlier page');
    if (version === null || policy === null) return { items: [], nextCursor: null };

    const header = await this.log.at(version);
    const { partCount } = header.policies.find(({ name }) => name === policy)!;
    const positions =
      key === undefined
        ? Array.from({ length: partCount }, (_, position) => position)
        : (await this.store.partsWithKey(key, policy, version)).map(({ position }) => position);
    const found: { change: OverrideChange; next: string }[] = [];
    for (const position of positions) {
      if (position < firstPart || found.length > limit) continue;
      const [part = '[]'] = await this.log.parts(header.id, policy, position, 1);
      for (const [index, change] of decodePart(part).entries()) {
        if (position === firstPart && index < firstIndex!) continue;
        if (key === undefined || overrideOf(change).key === key)
          found.push({ change, next: `${position}.${index + 1}` });
      }
    }
    const { items, nextCursor } = pageOf(found, limit, ({ next }) => next);
    return { items: items.map(({ change }) => asLayerChange(change)), nextCursor };
  }

  async rollBack(id: number, request: ChangeRequest & RollbackQuery): Promise<ChangeDiff> {
    const { version, policies, items } = await this.changeOf(id, request.actor);
    for (const { name } of policies) assertMayUsePolicy(request.actor, name);
    const reason = request.reason || `Rolls back audit entry ${id}`;
    const outcome = await this.writer.write({ ...request, reason }, async (state) => {
      const rollback = new Rollback(state, version);
      for (const policy of policies) await rollback.undoPolicy(policy);
      for (const item of items.toReversed())
        await rollback.undoItem(this.hooks.section(item.section), item);
      return rollback.draft(request.force);
    });
    return changeDiffOf(outcome);
  }

  private async changeOf(
    id: number,
    actor: Actor,
  ): Promise<Pick<LoggedChange, 'policies' | 'items'> & { version: number | null }> {
    const entry = await this.audit.get(id, actor);
    if (entry.canRollBack && entry.version !== null)
      return this.log.withParts(await this.log.at(entry.version));

    const section = this.hooks.sections.find(
      ({ subjectType }) => subjectType === entry.subjectType,
    );
    if (!entry.canRollBack || !section)
      throw Problem.conflict(`This ${entry.action} cannot be rolled back`);
    const item = { section: section.name, before: entry.before, after: entry.after } as ItemChange;
    return { version: null, policies: [], items: [item] };
  }
}
