import { Injectable } from '@nestjs/common';
import {
  durationMs,
  hasFleetQuota,
  type Policy,
  type QuotaCondition,
  type QuotaUse,
} from '@spillway/contracts';
import { EntriesService } from '../../fleet';
import { batchesOf, visitAll } from '../../platform';
import type { PolicyState } from '../../policies';
import type { Measured } from '../../usage';
import type { EvaluationContext } from '../evaluation/observer';
import { termsInForce } from '../limit-in-force';
import type { StoredRule } from '../rules/rules.store';
import { AnnouncementsStore } from './announcements.store';

/** The rest wait for the next pass, so that no other rule is held up for long. */
const MAX_PER_PASS = 200;
const MAX_ACTIVE_KEYS = 1_000_000;
/** After a stop, calls are looked for this far back. */
const MAX_CATCH_UP_MS = 24 * 3_600_000;
/** A key with no new calls may still be charged, as when a lease comes back or a cost is settled. */
const RECHECK_AFTER_MS = 30_000;

export interface Crossing extends QuotaUse {
  policy: string;
  key: string;
  plan: string | undefined;
}

type LastChecks = Map<string, { calls: number; atMs: number }>;

export function isWatched({ policy: name }: QuotaCondition, policy: Policy): boolean {
  if (!hasFleetQuota(policy) || policy.mode === 'off') return false;
  if (name) return name === policy.name;
  // A rule that names no policy skips quotas that are not enforced, or that reset within the hour.
  return policy.mode === 'enforce' && !['minute', 'hour'].includes(policy.resets!);
}

/** Finds the keys that have passed a rule's share of their quota. Usage says where to look, and the ledger decides. */
@Injectable()
export class QuotaWatch {
  /** By rule: the keys that had nothing to announce when they were last looked at. */
  private readonly lastChecks = new Map<string, { version: number; keys: LastChecks }>();

  constructor(
    private readonly announcements: AnnouncementsStore,
    private readonly entries: EntriesService,
  ) {}

  keepOnly(rules: StoredRule[]): void {
    for (const [id, { version }] of this.lastChecks) {
      if (!rules.some((rule) => rule.id === id && rule.version === version))
        this.lastChecks.delete(id);
    }
  }

  async crossings(
    { id, version, evaluatedAt }: StoredRule,
    rule: QuotaCondition,
    { catalog, measure, nowMs }: EvaluationContext,
    isSilenced: (policy: string, key: string) => boolean,
  ): Promise<Crossing[]> {
    const sinceMs = Math.max(evaluatedAt?.getTime() ?? nowMs, nowMs - MAX_CATCH_UP_MS);
    const earlier = this.lastChecks.get(id)?.keys;
    const lastChecks: LastChecks = new Map();
    const found: Crossing[] = [];
    for (const state of catalog.all().filter(({ policy }) => isWatched(rule, policy))) {
      const policy = state.policy.name;
      const active = await measure({
        ...{ per: 'key', policy, key: rule.key, keyPrefix: rule.keyPrefix },
        ...{ fromMs: Math.min(sinceMs, nowMs) - durationMs(rule.window), toMs: nowMs },
        ...{ measure: 'peakUse', minCalls: 1, atLeast: 0, limit: MAX_ACTIVE_KEYS },
      });
      const unchecked = new Map<string, Measured>();
      await visitAll(active, (row) => {
        const name = `${policy}/${row.key}`;
        const last = earlier?.get(name);
        const isFresh = last && row.calls === last.calls && nowMs - last.atMs < RECHECK_AFTER_MS;
        lastChecks.set(name, isFresh ? last : { calls: row.calls, atMs: nowMs });
        if (!isFresh && !isSilenced(policy, row.key!)) unchecked.set(row.key!, row);
      });
      for (const rows of batchesOf(unchecked.values())) {
        for (const row of await this.likelyCrossings(rule, state, rows, nowMs)) {
          const isFull = found.length === MAX_PER_PASS;
          const crossing = isFull ? undefined : await this.crossingOf(rule, row);
          if (crossing) found.push(crossing);
          // Until its announcement is stored, it is looked at in every pass.
          if (crossing || isFull) lastChecks.delete(`${policy}/${row.key}`);
        }
      }
    }
    this.lastChecks.set(id, { version, keys: lastChecks });
    return found;
  }

  /** By their stored rows, which are cheap to read together but may be of a period that has ended. */
  private async likelyCrossings(
    { name, threshold }: QuotaCondition,
    state: PolicyState,
    rows: Measured[],
    nowMs: number,
  ): Promise<Measured[]> {
    const keys = rows.map(({ key, plan }) => ({
      key: key!,
      tokens: Math.floor(threshold * termsInForce(state, key, plan).capacity),
    }));
    const due = await this.announcements.due(name, state.policy.name, keys, new Date(nowMs));
    return due.map((position) => rows[position]!);
  }

  private async crossingOf(
    { threshold }: QuotaCondition,
    { policy, key, plan }: Measured,
  ): Promise<Crossing | undefined> {
    const { capacity, remaining, resetsAt } = await this.entries.balance(policy, {
      key: key!,
      plan,
    });
    const used = capacity - (remaining ?? capacity);
    // The ledger's clock may still be in a period whose announcement has just run out.
    const isCurrent = resetsAt !== undefined && Date.parse(resetsAt) > Date.now();
    if (!isCurrent || used === 0 || used / capacity < threshold) return undefined;
    return { policy, key: key!, plan, used, capacity, resetsAt };
  }
}
