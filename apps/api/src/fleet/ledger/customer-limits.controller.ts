import { Controller, Get, Param } from '@nestjs/common';
import { periodAt } from '@spillway/bucket';
import {
  customerLimitSchema,
  keySchema,
  pageSchema,
  type CustomerLimit,
  type CustomerView,
  type Page,
  type Policy,
} from '@spillway/contracts';
import { Allow } from '../../access';
import { Documented } from '../../platform';
import {
  CallerPlans,
  limitLayersOf,
  phasesOf,
  PolicyCatalog,
  requireCustomer,
  type PolicyState,
} from '../../policies';
import { EntriesService } from './entries.service';

/** The ledger's clock is read a moment before this one. */
const READING_SLACK_MS = 5000;

@Controller('customers/:id/limits')
export class CustomerLimitsController {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly callerPlans: CallerPlans,
    private readonly entries: EntriesService,
  ) {}

  @Get()
  @Allow(['viewer', 'billing'])
  @Documented("List a customer's limits, and what is left of each", pageSchema(customerLimitSchema))
  async list(@Param('id', { schema: keySchema }) id: string): Promise<Page<CustomerLimit>> {
    const state = await this.catalog.fresh();
    const customer = requireCustomer(state, id);
    const items = await Promise.all(
      state.perCustomer().map((policy) => this.limitIn(policy, customer)),
    );
    return { items, nextCursor: null };
  }

  private async limitIn(
    state: PolicyState,
    { id, billingAnchor }: CustomerView,
  ): Promise<CustomerLimit> {
    const { policy } = state;
    const callerPlan = (await this.callerPlans.of([state], [id])).get(id);
    const { remaining, fullInMs } = await this.entries.balance(policy.name, {
      key: id,
      plan: callerPlan,
    });
    const nowMs = Date.now();
    const phases = phasesOf(limitLayersOf(state, { subject: 'key', name: id, callerPlan }, nowMs));
    const { limit, source, plan } = phases[0]!;
    const resetsAtMs = resetOf(policy, billingAnchor, fullInMs, nowMs);
    return {
      policy: policy.name,
      limit: limit.capacity,
      remaining,
      resetsAt: resetsAtMs === null ? null : new Date(resetsAtMs).toISOString(),
      source,
      plan,
      terms: limit,
      schedule: { mode: policy.mode, phases },
    };
  }
}

function resetOf(
  policy: Policy,
  billingAnchor: string | undefined,
  fullInMs: number | null,
  nowMs: number,
): number | null {
  const { resets } = policy;
  const fullAtMs = fullInMs === null ? null : nowMs + fullInMs;
  if (!resets) return fullAtMs;
  const { endMs } = periodAt({ ...policy, resets, billingAnchor }, nowMs);
  // After a moved anchor, or in debt, a bucket is full later than the calendar says.
  return fullAtMs !== null && fullAtMs > endMs + READING_SLACK_MS ? fullAtMs : endMs;
}
