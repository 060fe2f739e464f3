import { Body, Controller, Get, Patch, Query } from '@nestjs/common';
import {
  changeDiffSchema,
  plansEditSchema,
  plansTableSchema,
  previewQuerySchema,
  type ChangeDiff,
  type PlansEdit,
  type PlansTable,
  type PreviewQuery,
} from '@spillway/contracts';
import { Allow } from '../../access';
import { Documented } from '../../platform';
import { Requester, type ChangeRequest } from '../changes/change-request';
import { PlansService } from './plans.service';

@Controller('plans')
export class PlansController {
  constructor(private readonly plans: PlansService) {}

  @Get()
  @Allow('viewer')
  @Documented("Get the table of customers' plans against policies", plansTableSchema)
  table(): Promise<PlansTable> {
    return this.plans.table();
  }

  @Patch()
  @Allow('operator')
  @Documented('Edit plans in several policies, as one change', changeDiffSchema)
  edit(
    @Body({ schema: plansEditSchema }) edit: PlansEdit,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<ChangeDiff> {
    return this.plans.edit(edit, { ...requester, ...query });
  }
}
