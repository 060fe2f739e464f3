import { Body, Controller, Post } from '@nestjs/common';
import {
  customerLookupSchema,
  customerNamesSchema,
  customerSearchSchema,
  customerViewSchema,
  pageSchema,
  type CustomerNames,
  type CustomerNamesRequest,
  type CustomerSearch,
  type CustomerView,
  type Page,
} from '@spillway/contracts';
import { Allow } from '../../access';
import { Documented } from '../../platform';
import { PolicyCatalog } from '../catalog/policy-catalog';

/** Questions with a body, since keys and what people type may be secrets. */
@Controller('customers')
export class FindingCustomersController {
  constructor(private readonly catalog: PolicyCatalog) {}

  @Post('lookup')
  @Allow('viewer')
  @Documented('Name the customers whose ids some keys are', customerNamesSchema)
  async lookUp(
    @Body({ schema: customerLookupSchema }) { keys }: CustomerNamesRequest,
  ): Promise<CustomerNames> {
    const state = await this.catalog.fresh();
    return {
      names: keys.map(({ policy, key }) => state.get(policy)?.customers?.get(key)?.name ?? null),
    };
  }

  @Post('search')
  @Allow(['viewer', 'billing'])
  @Documented(
    'Find the customers that best match some text, which stays out of the URL',
    pageSchema(customerViewSchema),
  )
  async search(
    @Body({ schema: customerSearchSchema }) { q, limit }: CustomerSearch,
  ): Promise<Page<CustomerView>> {
    const { customers } = await this.catalog.fresh();
    return { items: await customers.closest(q, limit), nextCursor: null };
  }
}
