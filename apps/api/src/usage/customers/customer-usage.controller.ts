import { Controller, Get, Query } from '@nestjs/common';
import {
  customerUsageSchema,
  fleetUsageQuerySchema,
  outgrownQuerySchema,
  outgrownSchema,
  planFitQuerySchema,
  planFitSchema,
  type CustomerUsage,
  type FleetUsageQuery,
  type Outgrown,
  type OutgrownQuery,
  type PlanFit,
  type PlanFitQuery,
} from '@spillway/contracts';
import { Allow, CurrentActor, type Actor } from '../../access';
import { Documented } from '../../platform';
import { CustomerId, PolicyCatalog } from '../../policies';
import { ReplayLimits } from '../tuning/replay-limits';
import { CustomerUsageService } from './customer-usage.service';

@Controller()
export class CustomerUsageController {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly customers: CustomerUsageService,
    private readonly limits: ReplayLimits,
  ) {}

  @Get('customers/:id/usage')
  @Allow('viewer', { checksPolicies: true })
  @Documented('Usage of a customer in each per-customer policy', customerUsageSchema)
  async usage(
    @CustomerId() id: string,
    @Query({ schema: fleetUsageQuerySchema }) query: FleetUsageQuery,
    @CurrentActor() actor: Actor,
  ): Promise<CustomerUsage> {
    return this.customers.usage({ catalog: await this.catalog.fresh(), actor }, id, query);
  }

  @Get('customers/:id/plan-fit')
  @Allow('viewer', { checksPolicies: true })
  @Documented("Replay a customer's demand under every plan", planFitSchema)
  async planFit(
    @CustomerId() id: string,
    @Query({ schema: planFitQuerySchema }) query: PlanFitQuery,
    @CurrentActor() actor: Actor,
  ): Promise<PlanFit> {
    const viewer = { catalog: await this.catalog.fresh(), actor };
    return this.limits.diagnosing(() => this.customers.planFit(viewer, id, query));
  }

  @Get('usage/outgrown')
  @Allow('viewer', { checksPolicies: true })
  @Documented('Customers whose demand does not fit their plan', outgrownSchema)
  async outgrown(
    @Query({ schema: outgrownQuerySchema }) query: OutgrownQuery,
    @CurrentActor() actor: Actor,
  ): Promise<Outgrown> {
    const viewer = { catalog: await this.catalog.fresh(), actor };
    return this.limits.replaying(() => this.customers.outgrown(viewer, query));
  }
}
