import { Injectable } from '@nestjs/common';
import {
  identityOf,
  type ChangeReply,
  type OverrideListQuery,
  type OverridesDiff,
  type OverrideView,
  type Page,
  type ParsedBulkEdit,
  type ParsedOverrideInput,
  type SavedOverride,
} from '@spillway/contracts';
import { mayUsePolicy, type Actor } from '../../access';
import { nextSlice, pageOf, Problem, sliceIsOver, visitAll } from '../../platform';
import type { PolicyState } from '../catalog/catalog-state';
import { layersOf, placeOf } from '../catalog/override-stack';
import { PolicyCatalog } from '../catalog/policy-catalog';
import { type ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { overridesDiffOf } from '../changes/diffs';
import { CallerPlans } from '../effects/caller-plans';
import { OverridePlan } from './override-plan';
import { searchOverrides } from './override-search';
import { addressFromId, findOverride, viewOfLayer, viewOfOverride } from './override-view';
import { RelativeEnds } from './relative-ends';

const CURSOR_SEPARATOR = ':';

@Injectable()
export class OverridesService {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly writer: ChangeWriter,
    private readonly callerPlans: CallerPlans,
  ) {}

  async list(name: string, query: OverrideListQuery): Promise<Page<OverrideView>> {
    return pageAcross([(await this.catalog.fresh()).require(name)], query);
  }

  async listAll(query: OverrideListQuery, actor: Actor): Promise<Page<OverrideView>> {
    const policies = (await this.catalog.fresh()).all();
    return pageAcross(
      policies.filter(({ policy }) => mayUsePolicy(actor, policy.name)),
      query,
    );
  }

  async get(name: string, id: string): Promise<OverrideView> {
    return requireOverride((await this.catalog.fresh()).require(name), id);
  }

  async save(
    name: string,
    input: ParsedOverrideInput,
    request: ChangeRequest,
  ): Promise<{ saved: SavedOverride; isNew: boolean }> {
    const timed = new RelativeEnds().resolve(input, '');
    const { draft, before, after, receipt } = await this.writer.write(request, (state) => {
      const plan = new OverridePlan(state.require(name));
      const override = plan.set(timed, '', request)!;
      return { ...plan.toDraft(), checksVersion: true, override };
    });
    const identity = identityOf(draft.override);
    const saved = after.require(name);
    const layer = layersOf(saved.overrides.get(identity)).find(
      (candidate) => placeOf(candidate) === placeOf(draft.override),
    )!;
    return {
      saved: { ...viewOfLayer(saved, layer), change: receipt },
      isNew: !findOverride(before.require(name), identity),
    };
  }

  async delete(name: string, id: string, request: ChangeRequest): Promise<ChangeReply> {
    const { receipt } = await this.writer.write(request, (state) => {
      const current = state.require(name);
      const plan = new OverridePlan(current);
      plan.remove({ id: requireOverride(current, id).id }, '', request);
      return { ...plan.toDraft(), checksVersion: true };
    });
    return { change: receipt };
  }

  async bulk(name: string, body: ParsedBulkEdit, request: ChangeRequest): Promise<OverridesDiff> {
    const ends = new RelativeEnds();
    const set = body.set.map((input, index) => ends.resolve(input, `set.${index}`));
    const edits = body.edit.map((edit, index) => ends.resolve(edit, `edit.${index}`));
    const keys = edits.map(({ id, key, match }) => (id ? addressFromId(id) : { key, match }));
    const callerPlans = await this.callerPlans.of(
      [(await this.catalog.fresh()).require(name)],
      keys.flatMap((named) => (named?.match === 'exact' ? named.key! : [])),
    );
    const outcome = await this.writer.write(request, async (state) => {
      const plan = new OverridePlan(state.require(name));
      await visitAll(set.entries(), ([index, input]) => plan.set(input, `set.${index}`));
      await visitAll(edits.entries(), ([index, edit]) => {
        const callerPlan =
          keys[index]?.match === 'exact' ? callerPlans.get(keys[index].key!) : undefined;
        plan.edit(edit, `edit.${index}`, callerPlan);
      });
      await visitAll(body.remove.entries(), ([index, removal]) =>
        plan.remove(removal, `remove.${index}`),
      );
      const verb = set.length + edits.length + body.remove.length > 1 ? 'bulk' : undefined;
      return { ...plan.toDraft(), verb, durationsByEnd: ends.durationsByEnd };
    });
    return overridesDiffOf(outcome);
  }
}

function requireOverride(current: PolicyState, id: string): OverrideView {
  const found = findOverride(current, addressFromId(id));
  if (!found)
    throw Problem.notFound(`The policy "${current.policy.name}" has no override with this id`);
  return found;
}

async function pageAcross(
  policies: readonly PolicyState[],
  { cursor, limit, ...filter }: OverrideListQuery,
): Promise<Page<OverrideView>> {
  const [fromPolicy = '', id = ''] = cursor?.split(CURSOR_SEPARATOR) ?? [];
  const last = cursor ? addressFromId(id) : undefined;
  if (cursor && !last)
    throw Problem.invalidField('cursor', 'must be the nextCursor of an earlier page');

  const found: OverrideView[] = [];
  for (const state of policies) {
    const { name } = state.policy;
    if (found.length > limit) break;
    if (name < fromPolicy || state.overrides.size === 0) continue;
    if (sliceIsOver()) await nextSlice();
    const after = name === fromPolicy ? last : undefined;
    const batch = await searchOverrides(state, filter, {
      after,
      batchSize: limit + 1 - found.length,
    }).next();
    if (!batch.done) found.push(...batch.value.map((override) => viewOfOverride(name, override)));
  }
  return pageOf(found, limit, (view) => view.policy + CURSOR_SEPARATOR + view.id);
}
