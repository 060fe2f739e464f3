import { Controller, Get } from '@nestjs/common';
import {
  customerLimitSchema,
  pageSchema,
  type CustomerLimit,
  type CustomerView,
  type Page,
} from '@spillway/contracts';
import { Allow } from '../../access';
import { Documented } from '../../platform';
import {
  CallerPlans,
  CustomerId,
  limitLayersOf,
  phasesOf,
  PolicyCatalog,
  requireCustomer,
  type PolicyState,
} from '../../policies';
import { PausesService } from '../pauses/pauses';
import { EntriesService } from './entries.service';

@Controller('customers/:id/limits')
export class CustomerLimitsController {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly callerPlans: CallerPlans,
    private readonly entries: EntriesService,
    private readonly pauses: PausesService,
  ) {}

  @Get()
  @Allow(['viewer', 'billing'])
  @Documented("List a customer's limits, and what is left of each", pageSchema(customerLimitSchema))
  async list(@CustomerId() id: string): Promise<Page<CustomerLimit>> {
    const state = await this.catalog.fresh();
    const customer = requireCustomer(state, id);
    const items = await Promise.all(
      state.perCustomer().map((policy) => this.limitIn(policy, customer)),
    );
    return { items, nextCursor: null };
  }

  private async limitIn(state: PolicyState, { id }: CustomerView): Promise<CustomerLimit> {
    const { policy } = state;
    const callerPlan = (await this.callerPlans.of([state], [id])).get(id);
    const { remaining, fullInMs, resetsAt } = await this.entries.balance(policy.name, {
      key: id,
      plan: callerPlan,
    });
    const nowMs = Date.now();
    const phases = phasesOf(limitLayersOf(state, { subject: 'key', name: id, callerPlan }, nowMs));
    const { limit, source, plan } = phases[0]!;
    const fullAt = fullInMs === null ? null : new Date(nowMs + fullInMs).toISOString();
    const pausedUntilMs = this.pauses.untilMs(policy.name, id);
    return {
      policy: policy.name,
      limit: limit.capacity,
      remaining,
      resetsAt: resetsAt ?? fullAt,
      pausedUntil: pausedUntilMs === undefined ? null : new Date(pausedUntilMs).toISOString(),
      source,
      plan,
      terms: limit,
      schedule: { mode: policy.mode, phases },
    };
  }
}
