import { Injectable } from '@nestjs/common';
import { STATEMENT_KEYS_PER_DAY } from '@spillway/contracts';
import { Settings } from '../platform';

export const MAX_RETENTION_DAYS = 400;

/** docs/usage.md explains each of these. */
@Injectable()
export class UsageSettings {
  readonly retentionDays: number;
  readonly keyCap: number;
  readonly demandBytes: number;
  readonly statementKeys: number;

  constructor(settings: Settings) {
    this.retentionDays = settings.readWholeNumber('SPILLWAY_USAGE_DAYS', {
      min: 1,
      max: MAX_RETENTION_DAYS,
      unset: 30,
    });
    this.keyCap = settings.readWholeNumber('SPILLWAY_USAGE_KEYS', {
      min: 10,
      max: 100_000,
      unset: 10_000,
    });
    this.statementKeys = settings.readWholeNumber('SPILLWAY_STATEMENT_KEYS', {
      min: 10,
      max: 100_000_000,
      unset: STATEMENT_KEYS_PER_DAY,
    });
    this.demandBytes =
      2 ** 20 *
      settings.readWholeNumber('SPILLWAY_DEMAND_MB', { min: 1, max: 1_000_000, unset: 2048 });
  }
}
