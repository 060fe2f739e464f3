import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Jobs, Logger, SharedRedis, type Job } from '../../../platform';

const LOOK_INTERVAL_MS = 10_000;

const MAY_EVICT =
  "Redis evicts keys when its memory is full, and each is a rate's bucket that is full again. " +
  'Set maxmemory-policy to noeviction';
const CANNOT_LOOK =
  'Redis refuses INFO, so nothing checks that it keeps the ledger. Give its user the right +info';

/** Says when Redis is set up to lose the ledger. It reads INFO, since hosted ones hide CONFIG. */
@Injectable()
export class RedisSafety implements OnApplicationBootstrap {
  warnings: string[] = [];
  /** In bytes. 0 if Redis has no limit, or does not say. */
  maxMemory = 0;
  private readonly job: Job | undefined;

  constructor(
    private readonly redis: SharedRedis,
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
    this.maxMemory = maxMemoryIn(infos ?? []);
  }

  private dangersIn(infos: string[]): string[] {
    const isSafe = (info: string): boolean =>
      /^(maxmemory:0|maxmemory_policy:noeviction)\b/m.test(info);
    return infos.every(isSafe) ? [] : [MAY_EVICT];
  }
}

/** Keys spread evenly, so the smallest node sets the size of all. */
function maxMemoryIn(infos: string[]): number {
  const sizes = infos.map((info) => Number(/^maxmemory:(\d+)/m.exec(info)?.[1] ?? 0));
  return sizes.length > 0 ? Math.min(...sizes) * sizes.length : 0;
}
