import { Injectable } from '@nestjs/common';
import type { Answer } from '@spillway/contracts';
import { Counter, Registry } from 'prom-client';
import { Logger } from '../../platform';
import { FULL } from './entry-updater';

const WARNING_LIFETIME_MS = 60_000;

/** The setting that would make room. */
export type SizeSetting = 'SPILLWAY_LEDGER_MB' | 'SPILLWAY_QUOTA_KEYS';

/** Tells operators which policies have lately had a new key refused for want of room. */
@Injectable()
export class FullPolicies {
  private readonly latest = new Map<string, { warning: string; atMs: number }>();
  private readonly refusals: Counter<'policy'>;

  constructor(
    private readonly logger: Logger,
    registry: Registry,
  ) {
    this.refusals = new Counter({
      name: 'spillway_ledger_refused_keys_total',
      help: 'Asks for a new key that failed because its policy had filled its share of the ledger.',
      labelNames: ['policy'],
      registers: [registry],
    });
  }

  get warnings(): string[] {
    for (const [policy, { atMs }] of this.latest) {
      if (performance.now() - atMs > WARNING_LIFETIME_MS) this.latest.delete(policy);
    }
    return [...this.latest.values()].map(({ warning }) => warning);
  }

  refuse(policy: string, setting: SizeSetting): Answer {
    this.refusals.inc({ policy });
    const atMs = performance.now();
    const latest = this.latest.get(policy);
    if (latest && atMs - latest.atMs < WARNING_LIFETIME_MS) latest.atMs = atMs;
    else {
      const warning =
        `"${policy}" has filled its share of the ledger, so its new keys follow onOutage. ` +
        `Its other keys, and other policies, are served. If so many keys are real, raise ${setting}`;
      this.latest.set(policy, { warning, atMs });
      this.logger.warn(warning);
    }
    return FULL;
  }
}
