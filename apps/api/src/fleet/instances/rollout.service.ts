import { Injectable } from '@nestjs/common';
import { MAX_STRAGGLERS_NAMED, type InstanceSummary, type Rollout } from '@spillway/contracts';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Lifecycle } from '../../platform';
import { PolicyCatalog, PolicyHooks } from '../../policies';
import { summaryOf, type FleetInstance } from './fleet-instance';
import { FleetRoster } from './roster';

/** Other replicas' instances confirm through the database, which announces nothing. */
const POLL_MS = 100;

/** How far the changes to some policies have spread. */
@Injectable()
export class RolloutService {
  constructor(
    private readonly roster: FleetRoster,
    private readonly catalog: PolicyCatalog,
    private readonly lifecycle: Lifecycle,
    hooks: PolicyHooks,
  ) {
    hooks.provideRollout((policies, waitMs) => this.of(policies, waitMs));
  }

  async ofPolicy(name: string, waitMs: number): Promise<Rollout> {
    (await this.catalog.fresh()).require(name);
    return this.of([name], waitMs);
  }

  private async of(policies: string[], waitMs: number): Promise<Rollout> {
    const deadlineMs = performance.now() + waitMs;
    const { state } = this.catalog;
    const versions = new Map(policies.map((name) => [name, state.get(name)?.changedVersion ?? 0]));
    for (;;) {
      const startMs = performance.now();
      const changed = once(this.roster, 'change', { signal: AbortSignal.timeout(POLL_MS) }).catch(
        () => {},
      );
      const rollout = tally(await this.roster.instances(), versions);
      const nowMs = performance.now();
      if (rollout.applied === rollout.total || nowMs >= deadlineMs || this.lifecycle.stopping) {
        return rollout;
      }
      // A large fleet is not counted again for each confirmation.
      await Promise.all([changed, sleep(Math.min(2 * (nowMs - startMs), POLL_MS))]);
    }
  }
}

function tally(instances: FleetInstance[], versions: Map<string, number>): Rollout {
  const users = instances.filter(({ policies }) => policies.some((name) => versions.has(name)));
  const behind = users.filter(
    ({ policies, appliedVersion, unapplied = [] }) =>
      policies.some((name) => (versions.get(name) ?? -1) > (appliedVersion ?? -1)) ||
      unapplied.some(({ policy }) => versions.has(policy)),
  );
  const isConnected = ({ status }: FleetInstance): boolean => status === 'connected';
  const named = (some: FleetInstance[]): InstanceSummary[] =>
    some.slice(0, MAX_STRAGGLERS_NAMED).map(summaryOf);
  const total = users.filter(isConnected).length;
  const stragglers = behind.filter(isConnected);
  return {
    applied: total - stragglers.length,
    total,
    stragglers: named(stragglers),
    lost: named(behind.filter((instance) => !isConnected(instance))),
  };
}
