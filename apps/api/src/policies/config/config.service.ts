import { Injectable } from '@nestjs/common';
import {
  configFileSchema,
  MAX_OVERRIDES_IN_CONFIG,
  plural,
  type ApplyQuery,
  type ChangeDiff,
  type ConfigExport,
  type FieldError,
} from '@spillway/contracts';
import { z } from 'zod';
import { assertMayUsePolicy, mayUsePolicy, type Actor } from '../../access';
import { nextSlice, parseOrRefuse, Problem, sliceIsOver } from '../../platform';
import type { CatalogState } from '../catalog/catalog-state';
import { sameFields, type ItemChange } from '../catalog/logged-change';
import { PolicyCatalog } from '../catalog/policy-catalog';
import type { ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { changeDiffOf } from '../changes/diffs';
import { PolicyDraft, type Draft } from '../changes/draft';
import { mayUseItem, PolicyHooks, type ConfigSection } from '../policy-hooks';
import { exportPolicies } from './config-export';
import { readPolicies, unreadPoliciesSchema, type WantedPolicy } from './read-policies';
import { EXTENSION, parseTemplated, withoutExtensions } from './templated';

type Item = { name: string };

/** With its policies still to be read. */
type FileOutline = Record<string, unknown> & { policies?: Record<string, unknown> };

interface ApplyPlan extends Draft {
  items: ItemChange[];
  warnings: FieldError[];
  kept: ChangeDiff['kept'];
}

/** Policies as code. */
@Injectable()
export class ConfigService {
  private schemas: { json: object; file: z.ZodType<FileOutline> } | undefined;

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly writer: ChangeWriter,
    private readonly hooks: PolicyHooks,
  ) {}

  jsonSchema(): object {
    return this.schemasOfFile().json;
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
    const outline = withoutExtensions(body ?? {});
    const schema = this.schemasOfFile().file;
    const file = parseTemplated(schema, outline).data ?? parseOrRefuse(schema, outline, 'file');
    const wanted = await readPolicies(file.policies ?? {});
    for (const name of wanted.keys()) assertMayUsePolicy(request.actor, name);
    const outcome = await this.writer.write(request, async (state) => {
      const plan: ApplyPlan = { verb: 'apply', policies: [], items: [], warnings: [], kept: [] };
      if (file.policies) await planPolicies(plan, state, wanted, request);
      for (const section of this.hooks.sections) {
        const items = file[section.name] as Item[] | undefined;
        if (items) await planSection(plan, section, items, request);
      }
      return plan;
    });
    return changeDiffOf(outcome, outcome.draft.kept);
  }

  /** Made on first use, by when every feature has added its section. */
  private schemasOfFile(): { json: object; file: z.ZodType<FileOutline> } {
    if (this.schemas) return this.schemas;
    const sections = this.hooks.sections.map(
      ({ name, itemSchema }) => [name, z.array(itemSchema).optional()] as const,
    );
    const whole = z.strictObject({ ...configFileSchema.shape, ...Object.fromEntries(sections) });
    const options = { io: 'input', target: 'draft-7' } as const;
    return (this.schemas = {
      json: {
        ...z.toJSONSchema(whole.meta({ title: 'Spillway policies' }), options),
        patternProperties: { [EXTENSION.source]: {} },
      },
      file: whole.extend({ policies: unreadPoliciesSchema }),
    });
  }
}

async function planPolicies(
  plan: ApplyPlan,
  state: CatalogState,
  wanted: Map<string, WantedPolicy>,
  { prune, actor }: ChangeRequest & ApplyQuery,
): Promise<void> {
  for (const [name, { policy, overrides }] of wanted) {
    if (sliceIsOver()) await nextSlice();
    const current = state.get(name);
    const share = new PolicyDraft(name, current, policy);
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
  for (const [index, after] of items.entries()) {
    if (listed.has(after.name))
      throw Problem.invalidField(`${section.name}.${index}.name`, 'is in the file twice');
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
