import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Jobs, Logger, SharedRedis, type Job } from '../../../platform';
import { PolicyCatalog } from '../../../policies';

const LOOK_INTERVAL_MS = 10_000;

const MAY_EVICT =
  'Redis evicts keys when its memory is full, and each is a bucket that is full again. ' +
  'Set maxmemory-policy to noeviction';
const MAY_FORGET =
  'Redis has neither an append-only file nor a replica, so a crash of it would undo what quotas ' +
  'have spent. Set appendonly to yes';
const CANNOT_LOOK =
  'Redis refuses INFO, so nothing checks that it keeps the ledger. Give its user the right +info';

/** Says when Redis is set up to lose the ledger. It reads INFO, since hosted ones hide CONFIG. */
@Injectable()
export class RedisSafety implements OnApplicationBootstrap {
  warnings: string[] = [];
  private readonly job: Job | undefined;

  constructor(
    private readonly redis: SharedRedis,
    private readonly catalog: PolicyCatalog,
    private readonly logger: Logger,
    jobs: Jobs,
  ) {
    if (redis.client) this.job = jobs.every('redis-safety', LOOK_INTERVAL_MS, () => this.look());
  }

  async onApplicationBootstrap(): Promise<void> {
    await this.job?.runNow();
  }

  private async look(): Promise<void> {
    if (this.redis.client!.status !== 'ready') return;
    const infos = await this.redis.infos();
    const warnings = infos ? this.dangersIn(infos) : [CANNOT_LOOK];
    for (const warning of warnings) if (!this.warnings.includes(warning)) this.logger.warn(warning);
    this.warnings = warnings;
  }

  private dangersIn(infos: string[]): string[] {
    const dangers: string[] = [];
    if (infos.some((info) => !/^(maxmemory:0|maxmemory_policy:noeviction)\b/m.test(info))) {
      dangers.push(MAY_EVICT);
    }
    const isDurable = (info: string): boolean =>
      /^(aof_enabled:1|connected_slaves:[1-9])/m.test(info);
    if (!infos.every(isDurable) && this.hasQuotas()) dangers.push(MAY_FORGET);
    return dangers;
  }

  private hasQuotas(): boolean {
    return this.catalog.state
      .all()
      .some(({ policy }) => policy.scope === 'fleet' && (policy.resets || policy.refill === 0));
  }
}
