import { Injectable } from '@nestjs/common';
import { UsageSourcesService } from '../queries/sources.service';
import type { TimeRange } from '../queries/time-range';
import { History } from '../storage/history';
import { KEYS, OTHER_KEY } from '../storage/layout';
import type { DemandHost, DemandScope } from './recorded-demand';

/** Reads recorded demand for a worker to replay. */
@Injectable()
export class DemandReader {
  constructor(
    private readonly history: History,
    private readonly sources: UsageSourcesService,
  ) {}

  /** `onProgress` may throw to end the replay. */
  async open(
    policy: string,
    range: TimeRange,
    keys: string[] | undefined,
    onProgress?: (done: number) => void,
  ): Promise<{ scope: DemandScope; host: DemandHost }> {
    const instances = (await this.sources.byInstance([policy], range)).size;
    const pieces = this.history.pieces(
      { sheet: KEYS, policies: [policy], keys: keys && [...keys, OTHER_KEY] },
      range.bySecond(),
    );
    let done: number | undefined;
    const nextDemand: DemandHost['nextDemand'] = async () => {
      if (done !== undefined) onProgress?.(done);
      const { value } = await pieces.next();
      done = value?.progress;
      return value?.packed;
    };
    return { scope: { policy, keys, instances }, host: { nextDemand } };
  }
}
