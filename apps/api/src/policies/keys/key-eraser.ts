import { Injectable } from '@nestjs/common';
import { policyNameSchema, type ChangeReceipt, type ChangeReply } from '@spillway/contracts';
import { fitKey, hashSecretKey } from '@spillway/contracts/keys';
import { AuditLog } from '../../audit';
import { Database, Problem } from '../../platform';
import type { CatalogState, PolicyState } from '../catalog/catalog-state';
import { OF_CUSTOMERS } from '../catalog/logged-change';
import { CheckpointStore } from '../catalog/checkpoint.store';
import { PolicyCatalog } from '../catalog/policy-catalog';
import { describeErasure } from '../changes/audit-records';
import type { ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { CustomerDraft } from '../changes/customer-draft';
import { PolicyDraft } from '../changes/draft';
import { HistoryStore } from '../history/history.store';
import { PolicyHooks } from '../policy-hooks';

/** Removes all that is stored about one key. Each step is safe to repeat, so a failed call can be. */
@Injectable()
export class KeyEraser {
  constructor(
    private readonly database: Database,
    private readonly catalog: PolicyCatalog,
    private readonly writer: ChangeWriter,
    private readonly history: HistoryStore,
    private readonly checkpoint: CheckpointStore,
    private readonly audit: AuditLog,
    private readonly hooks: PolicyHooks,
  ) {}

  async erase(name: string, key: string, request: ChangeRequest): Promise<ChangeReply> {
    // The policy may have hashed its keys for only a part of its life.
    const forms = [fitKey(key), hashSecretKey(key)];
    const state = await this.catalog.fresh();
    const receipt = state.get(name)
      ? await this.deleteOverrides(name, key, forms, request)
      : await this.recordForDeletedPolicy(name, state.version, request);
    if (request.dryRun) return { change: receipt };

    await this.checkpoint.advanceTo(receipt.version);
    for (const form of forms) await this.erasePast(name, form, receipt.version);
    return { change: receipt };
  }

  /** The customer, and its key in every policy that is `perCustomer` or ever was. */
  async eraseCustomer(id: string, request: ChangeRequest): Promise<ChangeReply> {
    const former = new Set(await this.history.formerlyPerCustomer());
    for (const source of this.hooks.customerPolicySources)
      for (const name of await source(id)) former.add(name);
    // Since it ceased to be per-customer, a policy may have made its keys secret.
    const formsByPolicy = (state: CatalogState): Map<string, string[]> =>
      new Map([
        ...[...former].map((name): [string, string[]] => [name, [id, hashSecretKey(id)]]),
        ...state.perCustomer().map(({ policy }): [string, string[]] => [policy.name, [id]]),
      ]);
    const { after, receipt } = await this.writer.write(request, (state) => {
      const customers = new CustomerDraft(state.customers);
      const existing = state.customers.get(id);
      if (existing) customers.remove(existing);
      const policies = [...formsByPolicy(state)].flatMap(([name, forms]) => {
        const current = state.get(name);
        return current ? withoutKeys(current, forms) : [];
      });
      return { policies, customers, keyAction: { verb: 'erase', key: id } };
    });
    if (request.dryRun) return { change: receipt };

    await this.checkpoint.advanceTo(receipt.version);
    await this.history.eraseKey(OF_CUSTOMERS, id, receipt.version);
    await this.audit.eraseKey(null, id);
    for (const [name, forms] of formsByPolicy(after))
      for (const form of forms) await this.erasePast(name, form, receipt.version);
    return { change: receipt };
  }

  private async erasePast(policy: string, key: string, version: number): Promise<void> {
    await this.history.eraseKey(policy, key, version);
    await this.audit.eraseKey(policy, key);
    for (const erase of this.hooks.erasers) await erase(policy, key);
  }

  private async deleteOverrides(
    name: string,
    key: string,
    forms: string[],
    request: ChangeRequest,
  ): Promise<ChangeReceipt> {
    const { receipt } = await this.writer.write(request, (state) => {
      const share = withoutKeys(state.require(name), forms);
      return { policies: [share], keyAction: { verb: 'erase', key: state.storedKey(name, key) } };
    });
    return receipt;
  }

  /** A deleted policy's history still names its keys. */
  private async recordForDeletedPolicy(
    name: string,
    version: number,
    { actor, reason, dryRun }: ChangeRequest,
  ): Promise<ChangeReceipt> {
    const isKnown =
      policyNameSchema.safeParse(name).success &&
      (await this.audit.list({ policy: name, limit: 1 }, actor)).items.length > 0;
    if (!isKnown) throw Problem.notFound(`There is no policy "${name}"`);
    const auditId = dryRun
      ? null
      : await this.database.transaction((tx) =>
          this.audit.record(tx, { ...describeErasure(name), actor, reason }),
        );
    return {
      changed: !dryRun,
      version,
      auditId,
      rollout: null,
      effects: [],
      effectsLeftOut: 0,
      warnings: [],
    };
  }
}

function withoutKeys(current: PolicyState, keys: string[]): PolicyDraft {
  const share = PolicyDraft.within(current);
  for (const override of keys.flatMap((key) => current.overrides.ofKey(key)))
    share.remove(override);
  return share;
}
