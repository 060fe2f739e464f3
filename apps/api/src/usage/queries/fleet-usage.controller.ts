import { Body, Controller, Get, Post, Query } from '@nestjs/common';
import {
  exhaustedQuerySchema,
  fleetUsageQuerySchema,
  heatmapQuerySchema,
  heatmapSchema,
  keyMatchesSchema,
  keyPageSchema,
  keySearchSchema,
  policiesUsageSchema,
  rangeQuerySchema,
  usageSchema,
  usageSourcesSchema,
  type ExhaustedQuery,
  type FleetUsageQuery,
  type Heatmap,
  type HeatmapQuery,
  type KeyMatches,
  type KeyPage,
  type KeySearch,
  type PoliciesUsage,
  type RangeQuery,
  type Usage,
  type UsageSources,
} from '@spillway/contracts';
import { Allow, CurrentActor, type Actor } from '../../access';
import { Documented } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { visiblePolicies } from '../visible-policies';
import { KeySearchService } from './key-search.service';
import { UsageKeysService } from './keys.service';
import { SeriesService } from './series.service';
import { UsageSourcesService } from './sources.service';

/** Usage across all the policies that the caller may see. */
@Controller()
export class FleetUsageController {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly series: SeriesService,
    private readonly keys: UsageKeysService,
    private readonly keySearch: KeySearchService,
    private readonly sources: UsageSourcesService,
  ) {}

  @Get('usage')
  @Allow('viewer', { checksPolicies: true })
  @Documented('Usage of all policies together', usageSchema)
  async usage(
    @Query({ schema: fleetUsageQuerySchema }) query: FleetUsageQuery,
    @CurrentActor() actor: Actor,
  ): Promise<Usage> {
    return this.series.ofPolicies(visiblePolicies(await this.catalog.fresh(), actor), query);
  }

  @Get('usage/policies')
  @Allow('viewer', { checksPolicies: true })
  @Documented('Usage of each policy', policiesUsageSchema)
  async policies(
    @Query({ schema: rangeQuerySchema }) query: RangeQuery,
    @CurrentActor() actor: Actor,
  ): Promise<PoliciesUsage> {
    return this.series.byPolicy(visiblePolicies(await this.catalog.fresh(), actor), query);
  }

  @Get('usage/sources')
  @Allow('viewer', { checksPolicies: true })
  @Documented('Usage of all policies, by service and instance', usageSourcesSchema)
  async split(
    @Query({ schema: rangeQuerySchema }) query: RangeQuery,
    @CurrentActor() actor: Actor,
  ): Promise<UsageSources> {
    return this.sources.ofPolicies(visiblePolicies(await this.catalog.fresh(), actor), query);
  }

  @Get('exhausted')
  @Allow('viewer', { checksPolicies: true })
  @Documented('Keys that found too few tokens, most often first', keyPageSchema)
  async exhausted(
    @Query({ schema: exhaustedQuerySchema }) query: ExhaustedQuery,
    @CurrentActor() actor: Actor,
  ): Promise<KeyPage> {
    const catalog = await this.catalog.fresh();
    const policies = visiblePolicies(catalog, actor, query.policy);
    return this.keys.exhausted({ catalog, actor }, policies, query);
  }

  @Get('usage/heatmap')
  @Allow('viewer', { checksPolicies: true })
  @Documented('The most exhausted keys against time', heatmapSchema)
  async heatmap(
    @Query({ schema: heatmapQuerySchema }) query: HeatmapQuery,
    @CurrentActor() actor: Actor,
  ): Promise<Heatmap> {
    const catalog = await this.catalog.fresh();
    return this.keys.heatmap(catalog, visiblePolicies(catalog, actor, query.policy), query);
  }

  @Post('usage/search')
  @Allow('viewer', { checksPolicies: true })
  @Documented('Find keys in any policy, and policies by name', keyMatchesSchema)
  async search(
    @Body({ schema: keySearchSchema }) body: KeySearch,
    @CurrentActor() actor: Actor,
  ): Promise<KeyMatches> {
    const catalog = await this.catalog.fresh();
    return this.keySearch.search(catalog, visiblePolicies(catalog, actor), body);
  }
}
