import { Controller, Get, Param, Post, Query } from '@nestjs/common';
import {
  auditEntrySchema,
  auditFiltersSchema,
  auditIdSchema,
  auditOverridesQuerySchema,
  auditQuerySchema,
  changeDiffSchema,
  customerChangeSchema,
  overrideChangeSchema,
  pageSchema,
  rollbackQuerySchema,
  type AuditEntry,
  type AuditFilters,
  type AuditOverridesQuery,
  type AuditQuery,
  type ChangeDiff,
  type CustomerChange,
  type OverrideChange,
  type Page,
  type RollbackQuery,
} from '@spillway/contracts';
import { Allow, CurrentActor, type Actor } from '../../access';
import { AuditLog } from '../../audit';
import { Documented } from '../../platform';
import { Requester, type ChangeRequest } from '../changes/change-request';
import { HistoryService } from './history.service';

@Controller('audit')
export class HistoryController {
  constructor(
    private readonly history: HistoryService,
    private readonly audit: AuditLog,
  ) {}

  @Get()
  @Allow('viewer', { checksPolicies: true })
  @Documented('List who changed what, newest first', pageSchema(auditEntrySchema))
  list(
    @Query({ schema: auditQuerySchema }) query: AuditQuery,
    @CurrentActor() actor: Actor,
  ): Promise<Page<AuditEntry>> {
    return this.history.list(query, actor);
  }

  @Get('filters')
  @Allow('viewer', { checksPolicies: true })
  @Documented('List the policies and actions that the audit entries hold', auditFiltersSchema)
  filters(@CurrentActor() actor: Actor): Promise<AuditFilters> {
    return this.audit.filters(actor);
  }

  @Get(':id')
  @Allow('viewer', { checksPolicies: true })
  @Documented('Get an audit entry', auditEntrySchema)
  get(
    @Param('id', { schema: auditIdSchema }) id: number,
    @CurrentActor() actor: Actor,
  ): Promise<AuditEntry> {
    return this.history.get(id, actor);
  }

  @Get(':id/overrides')
  @Allow('viewer', { checksPolicies: true })
  @Documented('List the overrides that a change touched', pageSchema(overrideChangeSchema))
  overrides(
    @Param('id', { schema: auditIdSchema }) id: number,
    @Query({ schema: auditOverridesQuerySchema }) query: AuditOverridesQuery,
    @CurrentActor() actor: Actor,
  ): Promise<Page<OverrideChange>> {
    return this.history.overridesOf(id, query, actor);
  }

  @Get(':id/customers')
  @Allow('viewer')
  @Documented('List the customers that a change touched', pageSchema(customerChangeSchema))
  customers(
    @Param('id', { schema: auditIdSchema }) id: number,
    @Query({ schema: auditOverridesQuerySchema }) query: AuditOverridesQuery,
    @CurrentActor() actor: Actor,
  ): Promise<Page<CustomerChange>> {
    return this.history.customersOf(id, query, actor);
  }

  @Post(':id/rollback')
  @Allow('operator', { checksPolicies: true })
  @Documented('Undo a change, by making a new one', changeDiffSchema)
  rollBack(
    @Param('id', { schema: auditIdSchema }) id: number,
    @Query({ schema: rollbackQuerySchema }) query: RollbackQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<ChangeDiff> {
    return this.history.rollBack(id, { ...requester, ...query });
  }
}
