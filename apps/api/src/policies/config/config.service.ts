import { Injectable } from '@nestjs/common';
import {
  MAX_OVERRIDES_IN_CONFIG,
  plural,
  type ApplyQuery,
  type ChangeDiff,
  type ConfigExport,
  type FieldError,
  type Policy,
} from '@spillway/contracts';
import { z } from 'zod';
import { assertMayUsePolicy, mayUsePolicy, type Actor } from '../../access';
import { Database, nextSlice, Problem, sliceIsOver } from '../../platform';
import type { CatalogState } from '../catalog/catalog-state';
import { sameFields, type ItemChange } from '../catalog/logged-change';
import { PolicyCatalog } from '../catalog/policy-catalog';
import type { ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { changeDiffOf } from '../changes/diffs';
import { PolicyDraft, type Draft } from '../changes/draft';
import { mayUseItem, PolicyHooks, type ConfigSection } from '../policy-hooks';
import { exportPolicies } from './config-export';
import { ManagedItems, type ListedBefore } from './managed-items';
import { readFile, schemaOfFile, type WantedConfig } from './read-file';
import type { WantedPolicy } from './read-policies';
import { EXTENSION } from './templated';

type Item = { name: string };

interface ApplyPlan extends Draft {
  items: ItemChange[];
  warnings: FieldError[];
  kept: ChangeDiff['kept'];
  drift: ChangeDiff['drift'];
}

/** Policies as code. */
@Injectable()
export class ConfigService {
  private schema: object | undefined;

  constructor(
    private readonly database: Database,
    private readonly catalog: PolicyCatalog,
    private readonly writer: ChangeWriter,
    private readonly hooks: PolicyHooks,
    private readonly managed: ManagedItems,
  ) {}

  /** Made on first use, by when every feature has added its section. */
  jsonSchema(): object {
    return (this.schema ??= this.buildJsonSchema());
  }

  private buildJsonSchema(): object {
    const file = schemaOfFile(this.hooks.sections).meta({ title: 'Spillway policies' });
    return {
      ...z.toJSONSchema(file, { io: 'input', target: 'draft-7' }),
      patternProperties: { [EXTENSION.source]: {} },
    };
  }

  async export(withOverrides: boolean, actor: Actor): Promise<ConfigExport> {
    const visible = (await this.catalog.fresh())
      .all()
      .filter(({ policy }) => mayUsePolicy(actor, policy.name));
    const { entries, overridesLeftOut } = await exportPolicies(visible, withOverrides);
    const config: ConfigExport['config'] = { policies: entries };
    for (const section of this.hooks.sections) {
      const items = (await section.read()).filter((item) => mayUseItem(actor, section, item));
      // Parsing puts the fields in the schema's order.
      config[section.name] = items.map((item) => section.itemSchema.parse(item));
    }
    return { config, overridesLeftOut };
  }

  async apply(body: unknown, request: ChangeRequest & ApplyQuery): Promise<ChangeDiff> {
    const file = await readFile(body, this.hooks.sections);
    for (const name of file.policies?.keys() ?? []) assertMayUsePolicy(request.actor, name);
    const outcome = await this.writer.write(request, async (state) => {
      const plan: ApplyPlan = {
        verb: 'apply',
        policies: [],
        items: [],
        warnings: [],
        kept: [],
        drift: [],
        source: request.source,
      };
      const listedBefore = await this.managed.listedBefore(request.source);
      if (file.policies) await planPolicies(plan, state, file.policies, listedBefore, request);
      const items = this.storedItemsOf(file, state);
      for (const [name, listed] of items)
        await planSection(plan, this.hooks.section(name), listed, request);
      plan.drift = await this.managed.undoneBy(plan, state);
      plan.writeWithCommit = await this.managed.marking({ ...file, items }, plan, request);
      return plan;
    });
    const { writeWithCommit, kept, drift } = outcome.draft;
    const { changed, version } = outcome.receipt;
    // A file that the server already matches makes no commit, and is to be marked all the same.
    if (writeWithCommit && !changed)
      await this.database.transaction((tx) => writeWithCommit(tx, version));
    return { ...changeDiffOf(outcome, kept), drift };
  }

  private storedItemsOf(
    { policies, items }: WantedConfig,
    state: CatalogState,
  ): WantedConfig['items'] {
    const stored = (section: ConfigSection, item: Item): Item => {
      const name = section.policyOf(item);
      const owner = name && (policies?.get(name) ?? state.get(name));
      return owner ? section.asStored(item, owner.policy) : item;
    };
    return new Map(
      [...items].map(([name, listed]) => [
        name,
        listed.map((item) => stored(this.hooks.section(name), item)),
      ]),
    );
  }
}

const SCOPE_KEPT =
  'is left out, so maxConcurrent still counts in each instance. Write "instance" to keep that, or "fleet" to count across the fleet';

/** Files from release 0.1.0 cannot say that their slots are each instance's, and must not tighten them. */
function reliesOnInstanceSlots(wanted: Policy, live: Policy | undefined): boolean {
  return (
    wanted.scope === 'fleet' &&
    wanted.maxConcurrent !== undefined &&
    wanted.concurrencyScope === undefined &&
    live?.concurrencyScope === 'instance'
  );
}

async function planPolicies(
  plan: ApplyPlan,
  state: CatalogState,
  wanted: Map<string, WantedPolicy>,
  listedBefore: ListedBefore,
  { prune, actor }: ChangeRequest & ApplyQuery,
): Promise<void> {
  for (const [name, { policy, overrides }] of wanted) {
    if (sliceIsOver()) await nextSlice();
    const current = state.get(name);
    const keepsScope = reliesOnInstanceSlots(policy, current?.policy);
    if (keepsScope)
      plan.warnings.push({ field: `policies.${name}.concurrencyScope`, message: SCOPE_KEPT });
    const after: Policy = keepsScope ? { ...policy, concurrencyScope: 'instance' } : policy;
    const share = new PolicyDraft(name, current, after);
    share.mayReplace = (layer) => listedBefore(name, layer);
    await share.merge(overrides?.tree, overrides && (prune ? 'remove' : 'count'));
    if (
      prune &&
      overrides &&
      share.counts.deleted - share.counts.created > MAX_OVERRIDES_IN_CONFIG
    ) {
      const message = `leave out ${plural(share.counts.deleted, 'override')}, more than any file could list. Remove this list to keep them, or prune them with a CSV import`;
      const errors = [{ field: `policies.${name}.overrides`, message }];
      throw Problem.conflict(Problem.invalid(errors).message, errors);
    }
    plan.policies.push(share);
    if (!overrides) continue;
    plan.warnings.push(...overrides.warnings);
    if (share.unlisted > 0) plan.kept.push({ section: 'overrides', name, count: share.unlisted });
  }
  for (const current of state.all()) {
    const { name } = current.policy;
    if (wanted.has(name) || !mayUsePolicy(actor, name)) continue;
    if (prune) plan.policies.push(await PolicyDraft.deleting(current));
    else plan.kept.push({ section: 'policies', name, count: 1 });
  }
}

async function planSection(
  plan: ApplyPlan,
  section: ConfigSection,
  items: Item[],
  { prune, actor }: ChangeRequest & ApplyQuery,
): Promise<void> {
  const current = new Map((await section.read()).map((item) => [item.name, item]));
  const listed = new Set<string>();
  const writes: ItemChange[] = [];
  for (const after of items) {
    listed.add(after.name);
    const before = current.get(after.name) ?? null;
    if (!sameFields(before, after)) writes.push({ section: section.name, before, after });
  }
  for (const [name, before] of current) {
    if (listed.has(name) || !mayUseItem(actor, section, before)) continue;
    if (prune) plan.items.push({ section: section.name, before, after: null });
    else plan.kept.push({ section: section.name, name, count: 1 });
  }
  plan.items.push(...writes);
}
