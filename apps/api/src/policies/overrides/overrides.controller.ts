import { Body, Controller, Delete, Get, Param, Post, Query, Res } from '@nestjs/common';
import {
  bulkEditSchema,
  changeReplySchema,
  overrideInputSchema,
  overrideListQuerySchema,
  overridesDiffSchema,
  overrideViewSchema,
  pageSchema,
  previewQuerySchema,
  savedOverrideSchema,
  type ChangeReply,
  type OverrideListQuery,
  type OverridesDiff,
  type OverrideView,
  type Page,
  type ParsedBulkEdit,
  type ParsedOverrideInput,
  type PreviewQuery,
  type SavedOverride,
} from '@spillway/contracts';
import type { FastifyReply } from 'fastify';
import { Allow, CurrentActor, type Actor } from '../../access';
import { BodyLimit, Documented } from '../../platform';
import { asSaved, Requester, withEtag, type ChangeRequest } from '../changes/change-request';
import { OverridesService } from './overrides.service';

const MAX_BULK_BYTES = 4 * 1024 * 1024;

@Controller()
export class OverridesController {
  constructor(private readonly overrides: OverridesService) {}

  @Get('overrides')
  @Allow('viewer', { checksPolicies: true })
  @Documented('Search the overrides of every policy', pageSchema(overrideViewSchema))
  listAll(
    @Query({ schema: overrideListQuerySchema }) query: OverrideListQuery,
    @CurrentActor() actor: Actor,
  ): Promise<Page<OverrideView>> {
    return this.overrides.listAll(query, actor);
  }

  @Get('policies/:name/overrides')
  @Allow('viewer')
  @Documented("List or search a policy's overrides", pageSchema(overrideViewSchema))
  list(
    @Param('name') name: string,
    @Query({ schema: overrideListQuerySchema }) query: OverrideListQuery,
  ): Promise<Page<OverrideView>> {
    return this.overrides.list(name, query);
  }

  @Post('policies/:name/overrides')
  @Allow('support')
  @Documented('Create an override (201) or replace it', savedOverrideSchema)
  async save(
    @Param('name') name: string,
    @Body({ schema: overrideInputSchema }) input: ParsedOverrideInput,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @Requester() requester: ChangeRequest,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SavedOverride> {
    const outcome = await this.overrides.save(name, input, { ...requester, ...query });
    return asSaved(reply, outcome, query.dryRun);
  }

  @Post('policies/:name/overrides/bulk')
  @Allow('support')
  @BodyLimit(MAX_BULK_BYTES)
  @Documented('Set, edit and remove many overrides in one change', overridesDiffSchema)
  bulk(
    @Param('name') name: string,
    @Body({ schema: bulkEditSchema }) edit: ParsedBulkEdit,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<OverridesDiff> {
    return this.overrides.bulk(name, edit, { ...requester, ...query });
  }

  @Get('policies/:name/overrides/:id')
  @Allow('viewer')
  @Documented('Get an override', overrideViewSchema)
  async get(
    @Param('name') name: string,
    @Param('id') id: string,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<OverrideView> {
    return withEtag(reply, await this.overrides.get(name, id));
  }

  @Delete('policies/:name/overrides/:id')
  @Allow('support')
  @Documented('Delete an override', changeReplySchema)
  delete(
    @Param('name') name: string,
    @Param('id') id: string,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<ChangeReply> {
    return this.overrides.delete(name, id, { ...requester, ...query });
  }
}
