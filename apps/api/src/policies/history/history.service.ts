import { Injectable } from '@nestjs/common';
import type {
  AuditEntry,
  AuditOverridesQuery,
  AuditQuery,
  ChangeDiff,
  Customer,
  CustomerChange,
  OverrideChange,
  Page,
  PageQuery,
  RollbackQuery,
} from '@spillway/contracts';
import { assertMayUsePolicy, type Actor } from '../../access';
import { AuditLog } from '../../audit';
import { pageOf, Problem } from '../../platform';
import { storedKeyOf, type CatalogState } from '../catalog/catalog-state';
import { ChangeLogStore } from '../catalog/change-log.store';
import {
  decodePart,
  keyOf,
  OF_CUSTOMERS,
  type ItemChange,
  type LoggedChange,
} from '../catalog/logged-change';
import { asLayerChange } from '../catalog/override-stack';
import { PolicyCatalog } from '../catalog/policy-catalog';
import type { ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { changeDiffOf } from '../changes/diffs';
import { PolicyHooks } from '../policy-hooks';
import { HistoryStore } from './history.store';
import { Rollback } from './rollback';

const CURSOR = /^(\d{1,6})\.(\d{1,6})$/;

function withCustomerName(entry: AuditEntry, state: CatalogState): AuditEntry {
  const { subjectType, policy, key, before, after } = entry;
  if (key === null) return entry;
  const side = (after ?? before) as (Customer & { match?: string }) | null;
  if (side?.match === 'prefix') return entry;
  const customer =
    subjectType === 'customer'
      ? (state.customers.get(key) ?? side)
      : state.get(policy ?? '')?.customers?.get(key);
  return { ...entry, customerName: customer?.name };
}

@Injectable()
export class HistoryService {
  constructor(
    private readonly audit: AuditLog,
    private readonly catalog: PolicyCatalog,
    private readonly log: ChangeLogStore,
    private readonly store: HistoryStore,
    private readonly writer: ChangeWriter,
    private readonly hooks: PolicyHooks,
  ) {}

  /** A key's history also has the changes that touched it among many others. */
  async list(query: AuditQuery, actor: Actor): Promise<Page<AuditEntry>> {
    const { policy, version } = query;
    const key = this.storedKey(policy, query.key);
    const shared = key === undefined ? [] : await this.store.partsWithKey(key, policy, version);
    return this.withNames(await this.audit.list(query, actor, shared));
  }

  async get(id: number, actor: Actor): Promise<AuditEntry> {
    return withCustomerName(await this.audit.get(id, actor), await this.catalog.fresh());
  }

  /** A customer's own changes, and those to its key in every `perCustomer` policy. */
  async ofCustomer(id: string, query: PageQuery, actor: Actor): Promise<Page<AuditEntry>> {
    const policies = (await this.catalog.fresh()).perCustomer().map(({ policy }) => policy.name);
    const shared = await Promise.all(
      [OF_CUSTOMERS, ...policies].map((policy) => this.store.partsWithKey(id, policy)),
    );
    const filter = { ...query, key: id, customerPolicies: policies };
    return this.withNames(await this.audit.list(filter, actor, shared.flat()));
  }

  /** A secret may be pasted in place of its hash. */
  private storedKey(policy: string | undefined, key: string | undefined): string | undefined {
    const state = this.catalog.state.get(policy ?? '');
    return key && state?.policy.secretKeys ? storedKeyOf(state.policy, key) : key;
  }

  private async withNames(page: Page<AuditEntry>): Promise<Page<AuditEntry>> {
    const state = await this.catalog.fresh();
    return { ...page, items: page.items.map((entry) => withCustomerName(entry, state)) };
  }

  /** Each override that an audit entry's change touched. */
  async overridesOf(
    id: number,
    query: AuditOverridesQuery,
    actor: Actor,
  ): Promise<Page<OverrideChange>> {
    const { version, policy } = await this.audit.get(id, actor);
    const page = await this.changesIn<OverrideChange>(version, policy, query);
    return { ...page, items: page.items.map(asLayerChange) };
  }

  async customersOf(
    id: number,
    query: AuditOverridesQuery,
    actor: Actor,
  ): Promise<Page<CustomerChange>> {
    const { version, subjectType } = await this.audit.get(id, actor);
    return this.changesIn(version, subjectType === 'customer' ? OF_CUSTOMERS : null, query);
  }

  private async changesIn<Change extends OverrideChange | CustomerChange>(
    version: number | null,
    policy: string | null,
    { limit, key: given, cursor = '0.0' }: AuditOverridesQuery,
  ): Promise<Page<Change>> {
    const [firstPart, firstIndex] = CURSOR.exec(cursor)?.slice(1).map(Number) ?? [];
    if (firstPart === undefined)
      throw Problem.invalidField('cursor', 'must be the nextCursor of an earlier page');
    if (version === null || policy === null) return { items: [], nextCursor: null };

    const key = this.storedKey(policy, given);
    const header = await this.log.at(version);
    const partCount =
      policy === OF_CUSTOMERS
        ? header.customerPartCount
        : header.policies.find(({ name }) => name === policy)!.partCount;
    const positions =
      key === undefined
        ? Array.from({ length: partCount }, (_, position) => position)
        : (await this.store.partsWithKey(key, policy, version)).map(({ position }) => position);
    const found: { change: Change; next: string }[] = [];
    for (const position of positions) {
      if (position < firstPart || found.length > limit) continue;
      const [part = '[]'] = await this.log.parts(header.id, policy, position, 1);
      for (const [index, change] of decodePart<Change>(part).entries()) {
        if (position === firstPart && index < firstIndex!) continue;
        if (key === undefined || keyOf(change) === key)
          found.push({ change, next: `${position}.${index + 1}` });
      }
    }
    const { items, nextCursor } = pageOf(found, limit, ({ next }) => next);
    return { items: items.map(({ change }) => change), nextCursor };
  }

  async rollBack(id: number, request: ChangeRequest & RollbackQuery): Promise<ChangeDiff> {
    const { version, policies, customerParts, items } = await this.changeOf(id, request.actor);
    for (const { name } of policies) assertMayUsePolicy(request.actor, name);
    const reason = request.reason || `Rolls back audit entry ${id}`;
    const outcome = await this.writer.write({ ...request, reason }, async (state) => {
      const rollback = new Rollback(state, version);
      for (const policy of policies) await rollback.undoPolicy(policy);
      await rollback.undoCustomers(customerParts);
      for (const item of items.toReversed())
        await rollback.undoItem(this.hooks.section(item.section), item);
      return rollback.draft(request.force);
    });
    return changeDiffOf(outcome);
  }

  private async changeOf(
    id: number,
    actor: Actor,
  ): Promise<
    Pick<LoggedChange, 'policies' | 'customerParts' | 'items'> & { version: number | null }
  > {
    const entry = await this.audit.get(id, actor);
    if (entry.canRollBack && entry.version !== null)
      return this.log.withParts(await this.log.at(entry.version));

    const section = this.hooks.sections.find(
      ({ subjectType }) => subjectType === entry.subjectType,
    );
    if (!entry.canRollBack || !section)
      throw Problem.conflict(`This ${entry.action} cannot be rolled back`);
    const item = { section: section.name, before: entry.before, after: entry.after } as ItemChange;
    return { version: null, policies: [], customerParts: [], items: [item] };
  }
}
