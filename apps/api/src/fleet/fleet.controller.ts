import { Controller, Get, Param, Query } from '@nestjs/common';
import {
  balanceQuerySchema,
  balanceSchema,
  declarationSchema,
  fleetHealthSchema,
  instanceSchema,
  instancesQuerySchema,
  pageQuerySchema,
  pageSchema,
  rolloutQuerySchema,
  rolloutSchema,
  type Balance,
  type BalanceQuery,
  type Declaration,
  type FleetHealth,
  type Instance,
  type InstancesQuery,
  type Page,
  type PageQuery,
  type Rollout,
  type RolloutQuery,
} from '@spillway/contracts';
import { Allow } from '../access';
import { Documented } from '../platform';
import { InstancesService } from './instances/instances.service';
import { RolloutService } from './instances/rollout.service';
import { EntriesService } from './ledger/entries.service';
import { PausesService } from './pauses/pauses';

@Controller()
export class FleetController {
  constructor(
    private readonly instances: InstancesService,
    private readonly rollouts: RolloutService,
    private readonly entries: EntriesService,
    private readonly pauses: PausesService,
  ) {}

  @Get('instances')
  @Allow('viewer')
  @Documented('List the instances that embed the SDK', pageSchema(instanceSchema))
  list(@Query({ schema: instancesQuerySchema }) query: InstancesQuery): Promise<Page<Instance>> {
    return this.instances.list(query);
  }

  @Get('fleet')
  @Allow('viewer')
  @Documented('Sum up the instances, replicas and ledger', fleetHealthSchema)
  health(): Promise<FleetHealth> {
    return this.instances.health();
  }

  @Get('policies/:name/rollout')
  @Allow('viewer')
  @Documented("Say which instances have applied a policy's changes", rolloutSchema)
  rollout(
    @Param('name') name: string,
    @Query({ schema: rolloutQuerySchema }) { waitMs }: RolloutQuery,
  ): Promise<Rollout> {
    return this.rollouts.ofPolicy(name, waitMs);
  }

  @Get('policies/:name/declarations')
  @Allow('viewer')
  @Documented('List the services that declare a policy, and how', pageSchema(declarationSchema))
  declarations(
    @Param('name') name: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
  ): Promise<Page<Declaration>> {
    return this.instances.declarations(name, query);
  }

  @Get('policies/:name/balance')
  @Allow('viewer')
  @Documented("Read the tokens in a key's bucket now", balanceSchema)
  async balance(
    @Param('name') name: string,
    @Query({ schema: balanceQuerySchema }) query: BalanceQuery,
  ): Promise<Balance> {
    const balance = await this.entries.balance(name, query);
    const pausedUntilMs = this.pauses.untilMs(name, balance.key);
    if (pausedUntilMs === undefined || balance.nextTokenInMs === null) return balance;
    return {
      ...balance,
      nextTokenInMs: Math.max(balance.nextTokenInMs, pausedUntilMs - Date.now()),
    };
  }
}
