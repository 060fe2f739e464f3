import { Injectable } from '@nestjs/common';
import {
  planOf,
  policySchema,
  type ChangeDiff,
  type PartialLimit,
  type PlansEdit,
  type PlansTable,
} from '@spillway/contracts';
import { fieldErrorsOf, Problem } from '../../platform';
import { PolicyCatalog } from '../catalog/policy-catalog';
import type { ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { customerPlansOf } from '../changes/customer-rules';
import { changeDiffOf } from '../changes/diffs';
import { PolicyDraft } from '../changes/draft';
import { limitOf } from '../effects/limit-layers';

/** The plans that customers can be on, across the policies that have them. */
@Injectable()
export class PlansService {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly writer: ChangeWriter,
  ) {}

  async table(): Promise<PlansTable> {
    const state = await this.catalog.fresh();
    const policies = state.perCustomer().map(({ policy }) => policy);
    const plans = [...customerPlansOf(state)].sort().map((name) => ({
      name,
      customers: state.customers.planUse.get(name) ?? 0,
      limits: policies.flatMap((policy) => {
        const fields = planOf(policy, name);
        return fields
          ? { policy: policy.name, fields, limit: limitOf(policy, undefined, name) }
          : [];
      }),
    }));
    return {
      policies: policies.map((policy) => ({ name: policy.name, limit: limitOf(policy) })),
      plans,
      customersWithoutPlan: plans.reduce(
        (rest, { customers }) => rest - customers,
        state.customers.size,
      ),
    };
  }

  async edit({ edits }: PlansEdit, request: ChangeRequest): Promise<ChangeDiff> {
    const outcome = await this.writer.write(request, (state) => {
      const plansByPolicy = new Map<string, Map<string, PartialLimit>>();
      for (const [index, { policy: name, plan, fields }] of edits.entries()) {
        const policy = state.get(name)?.policy;
        if (!policy?.perCustomer)
          throw Problem.invalidField(
            `edits.${index}.policy`,
            `"${name}" is not a perCustomer policy`,
          );
        const plans = plansByPolicy.get(name) ?? new Map(Object.entries(policy.plans));
        plansByPolicy.set(name, plans);
        if (fields) plans.set(plan, fields);
        else plans.delete(plan);
      }
      const policies = [...plansByPolicy].map(([name, plans]) => {
        const current = state.require(name);
        const { data, error } = policySchema.safeParse({
          ...current.policy,
          plans: Object.fromEntries(plans),
        });
        if (error) throw Problem.invalid(fieldErrorsOf(error, `policies.${name}`));
        return new PolicyDraft(name, current, data);
      });
      return { policies, verb: 'update' };
    });
    return changeDiffOf(outcome);
  }
}
