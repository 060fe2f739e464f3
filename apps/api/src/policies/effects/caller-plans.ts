import { Injectable } from '@nestjs/common';
import { customerPlanIn } from '@spillway/contracts';
import { Logger } from '../../platform';
import { storedKeyOf, type PolicyState } from '../catalog/catalog-state';
import { PolicyHooks } from '../policy-hooks';

/** The plans that keys' callers name, which only their recorded usage tells. */
@Injectable()
export class CallerPlans {
  constructor(
    private readonly hooks: PolicyHooks,
    private readonly logger: Logger,
  ) {}

  /** By key, as it was given. Usage is not read for a key that a permanent override or its customer's plan decides. */
  async of(states: PolicyState[], keys: string[]): Promise<Map<string, string | undefined>> {
    const nowMs = Date.now();
    const open = keys.filter((key) =>
      states.some(
        ({ policy, overrides, customers }) =>
          !customerPlanIn(policy, customers?.get(key)) &&
          Object.keys(policy.plans).length > 0 &&
          overrides.matching(storedKeyOf(policy, key), nowMs).every(({ expiresAt }) => expiresAt),
      ),
    );
    if (open.length === 0) return new Map();
    const { policy } = states[0]!;
    const stored = open.map((key) => storedKeyOf(policy, key));
    const plans = await this.hooks.callerPlans?.(policy.name, stored);
    return new Map(open.map((key, index) => [key, plans?.get(stored[index]!)]));
  }

  /** For a reply, which must not look like a failure to save. */
  async ifKnown(states: PolicyState[], keys: string[]): Promise<Map<string, string | undefined>> {
    try {
      return await this.of(states, keys);
    } catch (err) {
      this.logger.warn({ err }, 'Could not tell which plans callers name');
      return new Map();
    }
  }
}
