import { Injectable } from '@nestjs/common';
import { PolicyHooks } from '../../policies';
import { KEYS } from '../storage/layout';
import { TimeRanges } from './time-ranges';
import { UsageReader } from './usage-reader';

/** A key's limit can depend on a plan that only its callers name, and so only its usage tells. */
@Injectable()
export class LastNamedPlans {
  constructor(
    private readonly ranges: TimeRanges,
    private readonly reader: UsageReader,
    hooks: PolicyHooks,
  ) {
    hooks.provideCallerPlans((policy, keys) => this.lastNamed(policy, keys));
  }

  async lastNamed(policy: string, keys: string[]): Promise<Map<string, string>> {
    const range = await this.ranges.of({ window: '30d' });
    const summaries = await this.reader.summaries({ sheet: KEYS, policies: [policy], keys }, range);
    return new Map(
      [...summaries].flatMap(({ key, value }) => (value.label ? [[key, value.label]] : [])),
    );
  }
}
