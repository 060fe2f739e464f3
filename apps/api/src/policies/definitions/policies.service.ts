import { Injectable } from '@nestjs/common';
import {
  policyInputSchema,
  policySchema,
  withRatesKept,
  type ChangeReply,
  type Page,
  type PolicyListQuery,
  type PolicyView,
  type SavedPolicy,
} from '@spillway/contracts';
import { mayUsePolicy, type Actor } from '../../access';
import { pageOf, parseOrRefuse, Problem } from '../../platform';
import type { CatalogState, PolicyState } from '../catalog/catalog-state';
import { PolicyCatalog } from '../catalog/policy-catalog';
import { assertUnchanged, type ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { PolicyDraft } from '../changes/draft';
import { mergePatch } from './json-merge';

type SaveRequest = ChangeRequest & { keepRates?: boolean };

@Injectable()
export class PoliciesService {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly writer: ChangeWriter,
  ) {}

  async list(
    { search = '', cursor = '', limit }: PolicyListQuery,
    actor: Actor,
  ): Promise<Page<PolicyView>> {
    const state = await this.catalog.fresh();
    const wanted = search.toLowerCase();
    const found = state
      .all()
      .filter(
        ({ policy: { name, keyedBy, protects } }) =>
          name > cursor &&
          mayUsePolicy(actor, name) &&
          [name, keyedBy, protects].some((text) => text?.toLowerCase().includes(wanted)),
      );
    const children = state.childrenByParent();
    const views = found.slice(0, limit + 1).map((policy) => this.viewOf(policy, children, actor));
    return pageOf(views, limit, ({ name }) => name);
  }

  async get(name: string, actor: Actor): Promise<PolicyView> {
    return this.requireView(await this.catalog.fresh(), name, actor);
  }

  put(
    name: string,
    body: unknown,
    request: SaveRequest,
  ): Promise<{ saved: SavedPolicy; isNew: boolean }> {
    return this.save(name, request, () => body);
  }

  async patch(name: string, patch: object, request: SaveRequest): Promise<SavedPolicy> {
    const { saved } = await this.save(name, request, (state) =>
      mergePatch(state.require(name).policy, patch),
    );
    return saved;
  }

  async delete(name: string, request: ChangeRequest): Promise<ChangeReply> {
    const { receipt } = await this.writer.write(request, async (state) => {
      assertUnchanged(
        `The policy "${name}"`,
        this.requireView(state, name, request.actor),
        request,
      );
      return { policies: [await PolicyDraft.deleting(state.require(name))], checksVersion: true };
    });
    return { change: receipt };
  }

  private async save(
    name: string,
    request: SaveRequest,
    inputFor: (state: CatalogState) => unknown,
  ): Promise<{ saved: SavedPolicy; isNew: boolean }> {
    const { before, after, receipt } = await this.writer.write(request, async (state) => {
      const { version, updatedAt, overrideCount, unit, planUse, children, change, ...fields } =
        parseOrRefuse(policyInputSchema, inputFor(state), 'body');
      if ((fields.name ?? name) !== name) {
        throw Problem.invalidField(
          'name',
          `must be "${name}", as in the path: a policy cannot be renamed`,
        );
      }
      const current = state.get(name);
      assertUnchanged(
        `The policy "${name}"`,
        current && this.requireView(state, name, request.actor),
        request,
        version,
      );
      const policy = parseOrRefuse(policySchema, { ...fields, name });
      const keepsRates = current && request.keepRates;
      const draft = new PolicyDraft(
        name,
        current,
        keepsRates ? withRatesKept(current.policy, policy) : policy,
      );
      await (keepsRates ? draft.keepRates() : draft.merge());
      return { policies: [draft], checksVersion: true };
    });
    return {
      saved: { ...this.requireView(after, name, request.actor), change: receipt },
      isNew: !before.get(name),
    };
  }

  private requireView(state: CatalogState, name: string, reader: Actor): PolicyView {
    return this.viewOf(state.require(name), state.childrenByParent(), reader);
  }

  private viewOf(
    { policy, version, updatedAt, overrides }: PolicyState,
    children: Map<string, string[]>,
    reader: Actor,
  ): PolicyView {
    const { name, ...fields } = policy;
    return {
      name,
      ...fields,
      version,
      updatedAt,
      overrideCount: overrides.size,
      unit: this.catalog.unitOf(policy),
      planUse: Object.fromEntries(overrides.planUse),
      children: (children.get(name) ?? []).filter((child) => mayUsePolicy(reader, child)).sort(),
    };
  }
}
