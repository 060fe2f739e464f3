import { Body, Controller, Delete, Get, Param, Patch, Put, Query, Res } from '@nestjs/common';
import {
  changeReplySchema,
  pageSchema,
  policyInputSchema,
  policyListQuerySchema,
  policyPatchSchema,
  policyViewSchema,
  previewQuerySchema,
  savedPolicySchema,
  savePolicyQuerySchema,
  type ChangeReply,
  type Page,
  type PolicyListQuery,
  type PolicyView,
  type PreviewQuery,
  type SavedPolicy,
  type SavePolicyQuery,
} from '@spillway/contracts';
import type { FastifyReply } from 'fastify';
import { Allow, CurrentActor, type Actor } from '../../access';
import { Documented } from '../../platform';
import { asSaved, Requester, withEtag, type ChangeRequest } from '../changes/change-request';
import { PoliciesService } from './policies.service';

@Controller('policies')
export class PoliciesController {
  constructor(private readonly policies: PoliciesService) {}

  @Get()
  @Allow('viewer', { checksPolicies: true })
  @Documented('List policies', pageSchema(policyViewSchema))
  list(
    @Query({ schema: policyListQuerySchema }) query: PolicyListQuery,
    @CurrentActor() actor: Actor,
  ): Promise<Page<PolicyView>> {
    return this.policies.list(query, actor);
  }

  @Get(':name')
  @Allow('viewer')
  @Documented('Get a policy', policyViewSchema)
  async get(
    @Param('name') name: string,
    @CurrentActor() actor: Actor,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<PolicyView> {
    return withEtag(reply, await this.policies.get(name, actor));
  }

  @Put(':name')
  @Allow('operator')
  @Documented('Create a policy (201) or replace it', savedPolicySchema)
  async put(
    @Param('name') name: string,
    @Body({ schema: policyInputSchema }) body: object,
    @Query({ schema: savePolicyQuerySchema }) query: SavePolicyQuery,
    @Requester() requester: ChangeRequest,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SavedPolicy> {
    const outcome = await this.policies.put(name, body, { ...requester, ...query });
    return asSaved(reply, outcome, query.dryRun);
  }

  @Patch(':name')
  @Allow('operator')
  @Documented('Change some fields of a policy; null removes one', savedPolicySchema)
  async patch(
    @Param('name') name: string,
    @Body({ schema: policyPatchSchema }) patch: object,
    @Query({ schema: savePolicyQuerySchema }) query: SavePolicyQuery,
    @Requester() requester: ChangeRequest,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SavedPolicy> {
    const saved = await this.policies.patch(name, patch, { ...requester, ...query });
    return asSaved(reply, { saved, isNew: false }, query.dryRun);
  }

  @Delete(':name')
  @Allow('operator')
  @Documented('Delete a policy and its overrides', changeReplySchema)
  delete(
    @Param('name') name: string,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<ChangeReply> {
    return this.policies.delete(name, { ...requester, ...query });
  }
}
