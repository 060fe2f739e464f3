import { Controller, Get, Param, Query } from '@nestjs/common';
import {
  keyPageSchema,
  policyKeysQuerySchema,
  rangeQuerySchema,
  usageQuerySchema,
  usageSchema,
  usageSourcesSchema,
  type KeyPage,
  type PolicyKeysQuery,
  type RangeQuery,
  type Usage,
  type UsageQuery,
  type UsageSources,
} from '@spillway/contracts';
import { Allow, CurrentActor, type Actor } from '../../access';
import { Documented } from '../../platform';
import { PolicyCatalog, type CatalogState } from '../../policies';
import { UsageKeysService } from './keys.service';
import { SeriesService } from './series.service';
import { UsageSourcesService } from './sources.service';

@Controller('policies/:name/usage')
export class PolicyUsageController {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly series: SeriesService,
    private readonly keys: UsageKeysService,
    private readonly sources: UsageSourcesService,
  ) {}

  @Get()
  @Allow('viewer')
  @Documented('Usage of a policy, or of one of its keys', usageSchema)
  async usage(
    @Param('name') name: string,
    @Query({ schema: usageQuerySchema }) query: UsageQuery,
    @CurrentActor() actor: Actor,
  ): Promise<Usage> {
    const catalog = await this.catalogWith(name);
    return query.key
      ? this.series.ofKey({ catalog, actor }, name, catalog.storedKey(name, query.key), query)
      : this.series.ofPolicy(name, query);
  }

  @Get('keys')
  @Allow('viewer')
  @Documented('The keys that a policy has seen', keyPageSchema)
  async list(
    @Param('name') name: string,
    @Query({ schema: policyKeysQuerySchema }) query: PolicyKeysQuery,
    @CurrentActor() actor: Actor,
  ): Promise<KeyPage> {
    return this.keys.ofPolicy({ catalog: await this.catalogWith(name), actor }, name, query);
  }

  @Get('sources')
  @Allow('viewer')
  @Documented('Usage of a policy, by service and instance', usageSourcesSchema)
  async split(
    @Param('name') name: string,
    @Query({ schema: rangeQuerySchema }) query: RangeQuery,
  ): Promise<UsageSources> {
    await this.catalogWith(name);
    return this.sources.ofPolicy(name, query);
  }

  private async catalogWith(name: string): Promise<CatalogState> {
    const catalog = await this.catalog.fresh();
    catalog.require(name);
    return catalog;
  }
}
