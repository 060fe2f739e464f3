import { Injectable } from '@nestjs/common';
import type { ImportQuery, OverrideFilter, OverridesDiff } from '@spillway/contracts';
import { Readable } from 'node:stream';
import pLimit from 'p-limit';
import { PolicyCatalog } from '../catalog/policy-catalog';
import type { ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { overridesDiffOf } from '../changes/diffs';
import { PolicyDraft } from '../changes/draft';
import { searchOverrides } from '../overrides/override-search';
import type { WantedOverrides } from '../overrides/wanted-overrides';
import { NumericKeys } from './numeric-keys';
import { readOverrides } from './read-overrides';
import { writeOverrides } from './write-overrides';

const ROWS_PER_WRITE = 500;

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
        numericKeys = request.prune ? new NumericKeys(current) : undefined;
        wanted = await readOverrides(file, current.policy, request, numericKeys);
      }
      const share = PolicyDraft.within(current);
      share.keepsNotes = wanted.keepsNotes;
      await share.merge(wanted.tree, request.prune ? 'remove' : undefined);
      await numericKeys?.assertPrunesNoRealKey(share);
      return { verb: 'import', policies: [share], warnings: wanted.warnings };
    });
    return overridesDiffOf(outcome, wanted?.endedCount);
  }
}
