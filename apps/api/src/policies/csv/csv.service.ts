import { Injectable } from '@nestjs/common';
import type {
  CustomerFilter,
  CustomersDiff,
  ImportQuery,
  OverrideFilter,
  OverridesDiff,
} from '@spillway/contracts';
import { Readable } from 'node:stream';
import pLimit from 'p-limit';
import type { CatalogState } from '../catalog/catalog-state';
import { PolicyCatalog } from '../catalog/policy-catalog';
import type { ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { customerPlansOf } from '../changes/customer-rules';
import { overridesDiffOf } from '../changes/diffs';
import { PolicyDraft } from '../changes/draft';
import { searchOverrides } from '../overrides/override-search';
import type { WantedOverrides } from '../overrides/wanted-overrides';
import { NumericKeys } from './numeric-keys';
import { readOverrides } from './read-overrides';
import { readCustomers, type WantedCustomers } from './read-customers';
import { writeCustomers, writeOverrides } from './write-table';

const ROWS_PER_WRITE = 100;

/** The zone in which anchors take effect, if they agree on one. A bare day then means that day there. */
function zoneOfAnchors(state: CatalogState): string | undefined {
  const monthly = state.perCustomer().filter(({ policy }) => policy.resets === 'month');
  const zones = new Set(monthly.map(({ policy }) => policy.timeZone));
  return zones.size === 1 ? [...zones][0] : undefined;
}

@Injectable()
export class CsvService {
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly writer: ChangeWriter,
  ) {}

  /** The overrides as they are now, however long the download takes. */
  async export(name: string, filter: OverrideFilter): Promise<Readable> {
    const policy = (await this.catalog.fresh()).require(name);
    const batches = searchOverrides(policy, filter, { batchSize: ROWS_PER_WRITE });
    return Readable.from(writeOverrides(batches), { objectMode: false });
  }

  /** One at a time: each holds all its rows in memory, and together they would be no quicker. */
  import(name: string, file: Buffer, request: ChangeRequest & ImportQuery): Promise<OverridesDiff> {
    return this.inTurn(() => this.importNow(name, file, request));
  }

  async exportCustomers(filter: CustomerFilter): Promise<Readable> {
    const { customers } = await this.catalog.fresh();
    const batches = customers.search(filter, { batchSize: ROWS_PER_WRITE });
    return Readable.from(writeCustomers(batches), { objectMode: false });
  }

  importCustomers(file: Buffer, request: ChangeRequest & ImportQuery): Promise<CustomersDiff> {
    return this.inTurn(async () => {
      let wanted: WantedCustomers | undefined;
      const { draft, fingerprint, receipt } = await this.writer.write(request, async (state) => {
        // It is read once. If a plan goes meanwhile, the rules of every change refuse it.
        wanted ??= await readCustomers(file, state.customers, customerPlansOf(state), {
          ...request,
          timeZone: request.timeZone ?? zoneOfAnchors(state),
        });
        const customers = await wanted.toDraft(state.customers, request.prune);
        return { verb: 'import', policies: [], customers, warnings: wanted.warnings };
      });
      const { counts, unchanged, toShow } = draft.customers;
      return { ...counts, unchanged, changes: toShow, fingerprint, change: receipt };
    });
  }

  private async importNow(
    name: string,
    file: Buffer,
    request: ChangeRequest & ImportQuery,
  ): Promise<OverridesDiff> {
    let wanted: WantedOverrides | undefined;
    let numericKeys: NumericKeys | undefined;
    const outcome = await this.writer.write(request, async (state) => {
      const current = state.require(name);
      if (wanted?.policy !== current.policy) {
        numericKeys = request.prune
          ? new NumericKeys('key', (key) => current.overrides.ofKey(key).length > 0)
          : undefined;
        wanted = await readOverrides(file, current.policy, request, numericKeys);
      }
      const share = PolicyDraft.within(current);
      share.keepsNotes = wanted.keepsNotes;
      await share.merge(wanted.tree, request.prune ? 'remove' : undefined);
      await numericKeys?.assertPrunesNoRealKey(share.overrides, share.counts.deleted);
      return { verb: 'import', policies: [share], warnings: wanted.warnings };
    });
    return overridesDiffOf(outcome, wanted?.endedCount);
  }
}
