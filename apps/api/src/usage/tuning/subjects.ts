import { Injectable } from '@nestjs/common';
import { choiceOf, planOf, type Diagnosis } from '@spillway/contracts';
import { visitAll } from '../../platform';
import type { PolicyState } from '../../policies';
import { firstInOrder } from '../first-in-order';
import { getOrAdd } from '../maps';
import type { TimeRange } from '../queries/time-range';
import { UsageReader } from '../queries/usage-reader';
import { KEYS, OTHER_KEY } from '../storage/layout';
import * as t from '../storage/tally';

/** A policy's diagnosis holds its keys' demand in memory, and replays it some dozens of times. */
const MAX_KEYS = 1000;
const MAX_KEY_SECONDS = 200_000;

/** The keys on the policy's own limit, or on one plan, or with numbers of their own. */
export interface KeyGroup extends Pick<Diagnosis['limits'][number], 'source' | 'plan'> {
  /** Those to replay. */
  keys: string[];
  /** Calls of further keys, which were never limited. */
  untroubledCalls: number;
}

export interface Subjects {
  groups: KeyGroup[];
  /** Those of all groups, most often limited first. */
  keys: string[];
  keysLeftOut: number;
}

/** Finds which of a policy's keys a diagnosis must replay, and which limit each is on now. */
@Injectable()
export class SubjectFinder {
  constructor(private readonly reader: UsageReader) {}

  async find(state: PolicyState, range: TimeRange): Promise<Subjects> {
    const { policy } = state;
    const seen = new Map<string, { calls: number; limited: number; plan: string; at: number }>();
    const tally = t.newTally();
    const selection = { sheet: KEYS, policies: [policy.name] } as const;
    await this.reader.cells(selection, range.whole(), (cell, _, key) => {
      if (key === OTHER_KEY) return;
      const counts = getOrAdd(seen, key, () => ({ calls: 0, limited: 0, plan: '', at: 0 }));
      counts.calls += t.callsOf(cell.addTo(t.clearTally(tally)));
      counts.limited += t.limitedOf(tally);
      if (cell.second >= counts.at) [counts.at, counts.plan] = [cell.second, cell.label()];
    });

    const groups = new Map<string, KeyGroup>();
    const nowMs = Date.now();
    const groupOf = (key: string, callerPlan: string): KeyGroup => {
      const { override, plan: chosen } = choiceOf(state, key, callerPlan, nowMs);
      const named = override ? override.plan : chosen;
      const plan = planOf(policy, named) && named;
      const source = plan ? 'plan' : override ? 'override' : 'policy';
      const newGroup = (): KeyGroup => ({ source, plan, keys: [], untroubledCalls: 0 });
      return getOrAdd(groups, `${source} ${plan}`, newGroup);
    };
    await visitAll(seen, ([key, { calls, limited, plan }]) => {
      if (limited > 0) return;
      groupOf(key, plan).untroubledCalls += calls;
      seen.delete(key);
    });
    let room = MAX_KEY_SECONDS;
    const chosen = (
      await firstInOrder(seen, MAX_KEYS, ([, a], [, b]) => b.limited - a.limited)
    ).filter(([, { calls }]) => (room -= Math.min(calls, range.to - range.from)) >= 0);
    for (const [key, { plan }] of chosen) groupOf(key, plan).keys.push(key);
    return {
      groups: [...groups.values()],
      keys: chosen.map(([key]) => key),
      keysLeftOut: seen.size - chosen.length,
    };
  }
}
