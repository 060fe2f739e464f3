import { Injectable } from '@nestjs/common';
import { type ChangeReceipt, type FieldError, type Rollout } from '@spillway/contracts';
import { Logger, Problem } from '../../platform';
import type { CatalogState } from '../catalog/catalog-state';
import { PolicyCatalog } from '../catalog/policy-catalog';
import { ManagedItems } from '../config/managed-items';
import { CallerPlans } from '../effects/caller-plans';
import { Effects } from '../effects/effects';
import { PolicyHooks } from '../policy-hooks';
import { KeyHasher } from '../secrets/key-hasher';
import { hashParentKeys } from '../secrets/parent-keys';
import {
  ChangeCommitter,
  changesAnything,
  type Committed,
  type PreparedChange,
} from './change-committer';
import { listsTag, type ChangeRequest } from './change-request';
import { ChangeRules } from './change-rules';
import type { Draft } from './draft';
import { encode } from './encode';
import { fingerprintOf } from './fingerprint';
import { assertSupportMay } from './support-rule';
import { warningsOf } from './warnings';

/** Says what to change in a state, or throws a Problem. It runs again if that state is overtaken. */
export type Planner<Plan extends Draft> = (state: CatalogState) => Plan | Promise<Plan>;

export interface ChangeResult<Plan extends Draft> {
  /** As the planner returned it, with the policies that it leaves alone. */
  draft: Plan;
  before: CatalogState;
  after: CatalogState;
  fingerprint: string | null;
  receipt: ChangeReceipt;
}

interface Prepared<Plan extends Draft> extends PreparedChange {
  draft: Plan;
  fingerprint: string | null;
}

/** The one way in which policies and overrides change: plan, check, commit, and say how far it has spread. */
@Injectable()
export class ChangeWriter {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly rules: ChangeRules,
    private readonly committer: ChangeCommitter,
    private readonly callerPlans: CallerPlans,
    private readonly effects: Effects,
    private readonly hasher: KeyHasher,
    private readonly managed: ManagedItems,
    private readonly hooks: PolicyHooks,
    private readonly logger: Logger,
  ) {}

  async write<Plan extends Draft>(
    request: ChangeRequest,
    plan: Planner<Plan>,
  ): Promise<ChangeResult<Plan>> {
    let prepared = await this.prepare(request, plan, await this.catalog.fresh());
    // Before the commit, which may move the marks.
    const ofMarks =
      request.waitMs === undefined ? [] : await this.managedWarnings(prepared.effective);
    if (request.dryRun || !changesAnything(prepared))
      return this.outcome(request, prepared, null, ofMarks);
    const committed = await this.committer.commit(
      request,
      prepared,
      async (state) => (prepared = await this.prepare(request, plan, state)),
    );
    return this.outcome(request, prepared, committed, ofMarks);
  }

  private async prepare<Plan extends Draft>(
    request: ChangeRequest,
    plan: Planner<Plan>,
    before: CatalogState,
  ): Promise<Prepared<Plan>> {
    const draft = await plan(before);
    hashParentKeys(draft, before);
    const verb = draft.keyAction?.verb;
    const needsNoEdit = verb === 'refill' || (verb === 'erase' && !draft.customers);
    const effective = {
      ...draft,
      policies: draft.policies.filter((policy) => needsNoEdit || !policy.isEmpty),
    };
    const { change, parts } = await encode(effective, before.version + 1);
    const after = await before.after(change);
    if (request.actor.role === 'support')
      await assertSupportMay(effective, after, this.callerPlans);
    await this.rules.assertAllowed(effective, after, request.actor);

    const prepared = { draft, effective, before, after, change, parts };
    const expected = draft.checksVersion ? undefined : request.ifMatch;
    const fingerprint = request.dryRun || expected ? await fingerprintOf(prepared) : null;
    if (expected && !listsTag(expected, fingerprint!)) {
      throw new Problem(412, 'This would no longer do what its preview showed. Nothing was saved');
    }
    return { ...prepared, fingerprint };
  }

  private async outcome<Plan extends Draft>(
    request: ChangeRequest,
    { draft, effective, before, after, fingerprint }: Prepared<Plan>,
    committed: Committed | null,
    ofMarks: FieldError[],
  ): Promise<ChangeResult<Plan>> {
    const rollout = committed && (await this.rolloutOf(effective, after, request.waitMs));
    // The fleet's services and hosts are not for a billing system to see.
    if (rollout && request.actor.role === 'billing') rollout.stragglers = rollout.lost = [];
    const isRead = request.waitMs !== undefined;
    const { warnings, ...effects } = await this.effects.of(
      isRead ? draft : { policies: [] },
      { before, after },
      request.dryRun === true,
    );
    if (committed && isRead) warnings.push(...(await this.hashPlainKeys(effective)));
    const receipt = {
      changed: committed !== null,
      version: (committed ? after : before).version,
      auditId: committed?.auditId ?? null,
      rollout,
      ...effects,
      warnings: [...warningsOf(effective), ...ofMarks, ...warnings],
    };
    return { draft, before, after, fingerprint: request.dryRun ? fingerprint : null, receipt };
  }

  /** It is only a warning, and its failure must not look like a failure to save. */
  private managedWarnings(draft: Draft): Promise<FieldError[]> {
    return this.managed.warningsFor(draft).catch((err: unknown) => {
      this.logger.warn({ err }, 'Could not tell whether a file manages what was changed');
      return [];
    });
  }

  /** A job does it in any case, but whoever turned `secretKeys` on should find it done. */
  private async hashPlainKeys({ policies }: Draft): Promise<FieldError[]> {
    try {
      for (const { name, before, startsHashing } of policies)
        if (before && startsHashing) await this.hasher.hashStoredKeys(name);
      return [];
    } catch (err) {
      this.logger.warn({ err }, 'Could not yet hash the stored keys of a policy');
      const message = 'is on, but some stored keys are not yet hashed. The server keeps trying';
      return [{ field: 'secretKeys', message }];
    }
  }

  /** The change is committed by now, so a failure here must not look like a failure to save. */
  private async rolloutOf(
    { policies, customers }: Draft,
    after: CatalogState,
    waitMs: number | undefined,
  ): Promise<Rollout | null> {
    if (waitMs === undefined) return null;
    const names = new Set(policies.map(({ name }) => name));
    if (customers) for (const { policy } of after.perCustomer()) names.add(policy.name);
    try {
      return (await this.hooks.rollout?.([...names], waitMs)) ?? null;
    } catch (err) {
      this.logger.warn({ err }, 'Could not tell how far a change has spread');
      return null;
    }
  }
}
