import { Injectable } from '@nestjs/common';
import type {
  ChangeReply,
  Customer,
  CustomerInput,
  CustomerListQuery,
  CustomerView,
  Page,
  SavedCustomer,
} from '@spillway/contracts';
import { pageOf, Problem } from '../../platform';
import type { CatalogState } from '../catalog/catalog-state';
import { PolicyCatalog } from '../catalog/policy-catalog';
import { assertUnchanged, type ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { CustomerDraft } from '../changes/customer-draft';
import { customerPlansOf } from '../changes/customer-rules';
import { customerFault, storedCustomer } from './stored-customer';

const subjectOf = (id: string): string => `The customer ${JSON.stringify(id)}`;

/** Ids may hold anything, and a cursor must pass through a URL. */
const cursorOf = ({ id }: Customer): string => Buffer.from(id, 'utf16le').toString('base64url');
const idFrom = (cursor: string): string => Buffer.from(cursor, 'base64url').toString('utf16le');

export function requireCustomer(state: CatalogState, id: string): CustomerView {
  const found = state.customers.get(id);
  if (!found) throw Problem.notFound(`There is no customer ${JSON.stringify(id)}`);
  return found;
}

@Injectable()
export class CustomersService {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly writer: ChangeWriter,
  ) {}

  async list({ cursor, limit, ...filter }: CustomerListQuery): Promise<Page<CustomerView>> {
    const { customers } = await this.catalog.fresh();
    const range = { afterId: cursor && idFrom(cursor), batchSize: limit + 1 };
    const batch = await customers.search(filter, range).next();
    return pageOf(batch.done ? [] : batch.value, limit, cursorOf);
  }

  async get(id: string): Promise<CustomerView> {
    return requireCustomer(await this.catalog.fresh(), id);
  }

  /** `startFrom` gives the fields that stay where the input has none. */
  async save(
    id: string,
    input: CustomerInput,
    request: ChangeRequest,
    startFrom: (state: CatalogState) => Customer | undefined,
  ): Promise<{ saved: SavedCustomer; isNew: boolean }> {
    if ((input.id ?? id) !== id)
      throw Problem.invalidField(
        'id',
        `must be ${JSON.stringify(id)}, as in the path: an id cannot be changed`,
      );
    const { before, after, receipt } = await this.writer.write(request, (state) => {
      const wanted = storedCustomer({ ...startFrom(state), ...input, id });
      const fault = customerFault(wanted, customerPlansOf(state));
      if (fault) throw Problem.invalid([fault]);
      assertUnchanged(subjectOf(id), state.customers.get(id), request, input.version);
      const customers = new CustomerDraft(state.customers);
      customers.set(wanted);
      return { policies: [], customers, checksVersion: true };
    });
    return {
      saved: { ...requireCustomer(after, id), change: receipt },
      isNew: !before.customers.get(id),
    };
  }

  async delete(id: string, request: ChangeRequest): Promise<ChangeReply> {
    const { receipt } = await this.writer.write(request, (state) => {
      const existing = requireCustomer(state, id);
      assertUnchanged(subjectOf(id), existing, request);
      const customers = new CustomerDraft(state.customers);
      customers.remove(existing);
      return { policies: [], customers, checksVersion: true };
    });
    return { change: receipt };
  }
}
