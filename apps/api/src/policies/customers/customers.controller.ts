import { Body, Controller, Delete, Get, Patch, Post, Put, Query, Res } from '@nestjs/common';
import {
  auditEntrySchema,
  changeReplySchema,
  customerInputSchema,
  customerListQuerySchema,
  customerViewSchema,
  pageQuerySchema,
  pageSchema,
  patchCustomerQuerySchema,
  previewQuerySchema,
  savedCustomerSchema,
  type AuditEntry,
  type ChangeReply,
  type CustomerInput,
  type CustomerListQuery,
  type CustomerView,
  type Page,
  type PageQuery,
  type PatchCustomerQuery,
  type PreviewQuery,
  type SavedCustomer,
} from '@spillway/contracts';
import type { FastifyReply } from 'fastify';
import { Allow, CurrentActor, type Actor } from '../../access';
import { Documented } from '../../platform';
import { asSaved, Requester, withEtag, type ChangeRequest } from '../changes/change-request';
import { HistoryService } from '../history/history.service';
import { KeyEraser } from '../keys/key-eraser';
import { CustomerId } from './customer-id';
import { CustomersService, requireCustomer } from './customers.service';

@Controller('customers')
export class CustomersController {
  constructor(
    private readonly customers: CustomersService,
    private readonly history: HistoryService,
    private readonly eraser: KeyEraser,
  ) {}

  @Get()
  @Allow(['viewer', 'billing'])
  @Documented('List or search customers', pageSchema(customerViewSchema))
  list(
    @Query({ schema: customerListQuerySchema }) query: CustomerListQuery,
  ): Promise<Page<CustomerView>> {
    return this.customers.list(query);
  }

  @Get(':id')
  @Allow(['viewer', 'billing'])
  @Documented('Get a customer', customerViewSchema)
  async get(
    @CustomerId() id: string,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<CustomerView> {
    return withEtag(reply, await this.customers.get(id));
  }

  @Put(':id')
  @Allow('billing')
  @Documented('Create a customer (201) or replace it', savedCustomerSchema)
  async put(
    @CustomerId() id: string,
    @Body({ schema: customerInputSchema }) input: CustomerInput,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @Requester() requester: ChangeRequest,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SavedCustomer> {
    const outcome = await this.customers.save(
      id,
      input,
      { ...requester, ...query },
      () => undefined,
    );
    return asSaved(reply, outcome, query.dryRun);
  }

  @Patch(':id')
  @Allow('billing')
  @Documented('Change some fields of a customer; null removes one', savedCustomerSchema)
  async patch(
    @CustomerId() id: string,
    @Body({ schema: customerInputSchema }) input: CustomerInput,
    @Query({ schema: patchCustomerQuerySchema }) query: PatchCustomerQuery,
    @Requester() requester: ChangeRequest,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<SavedCustomer> {
    const outcome = await this.customers.save(id, input, { ...requester, ...query }, (state) =>
      query.create ? state.customers.get(id) : requireCustomer(state, id),
    );
    return asSaved(reply, outcome, query.dryRun);
  }

  @Delete(':id')
  @Allow('billing')
  @Documented('Delete a customer, and keep its usage and overrides', changeReplySchema)
  delete(
    @CustomerId() id: string,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<ChangeReply> {
    return this.customers.delete(id, { ...requester, ...query });
  }

  @Post(':id/erase')
  @Allow('admin')
  @Documented('Erase all that is stored about a customer, for good', changeReplySchema)
  erase(
    @CustomerId() id: string,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<ChangeReply> {
    return this.eraser.eraseCustomer(id, { ...requester, ...query });
  }

  @Get(':id/history')
  @Allow('viewer')
  @Documented(
    'List the changes to a customer and to its limits, newest first',
    pageSchema(auditEntrySchema),
  )
  listHistory(
    @CustomerId() id: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentActor() actor: Actor,
  ): Promise<Page<AuditEntry>> {
    return this.history.ofCustomer(id, query, actor);
  }
}
