import type { LimitTerms } from '@spillway/bucket';
import {
  policySchema,
  type Policy,
  type PolicyDeclaration,
  type SlotAnswer,
  type SlotAsks,
  type TrafficClass,
} from '@spillway/contracts';
import * as digests from '@spillway/contracts/keys';
import { LocalResult } from '@spillway/lease';
import {
  PARENT_POLICY,
  POLICY,
  SimulatedFleet,
  type SimulatedCall,
  type FleetOptions,
  type SimulatedInstance,
} from '@spillway/lease/simulator';
import { SlotHolder, applySlotAsks, type SlotEntry } from '@spillway/lease/slots';
import type { Decision } from '../admission/decision';
import { PendingDecision } from '../admission/pending-decision';
import { Engine } from '../engine';
import type { Timers } from '../host';

const KEY = 'key';
const TIMEOUT_MS = 250;
/** Decisions come as promises, which are read after this much simulated time at most. */
const STEP_US = 10_000;
const AFTER_REFUSAL_US = 500_000;

export interface ScheduledCall extends SimulatedCall, TrafficClass {
  /** From its admission until it releases its slot. */
  readonly runsForUs: number;
  /** What it takes at first, if that is not its cost. */
  readonly estimate?: number;
  /** Its instance knew of a pause when it was admitted. */
  wasPaused?: boolean;
}

export interface Workload extends TrafficClass {
  readonly cost: number;
  readonly estimate?: number;
  readonly runsForUs?: number;
}

export interface SchedulingOptions extends Omit<FleetOptions, 'embed' | 'parent' | 'plan'> {
  /** Beside the limit. The policy always waits. With `requests`, these fields are that policy's. */
  readonly policy?: Partial<PolicyDeclaration>;
  /** A second limit, from which each call takes one token in the same `takeAll`. */
  readonly requests?: LimitTerms;
}

interface Process {
  readonly engine: Engine;
  readonly slots: SlotHolder;
  pausedUntilUs: number;
}

/** A simulated fleet in which each instance runs the real engine, and all calls share one key. */
export class SchedulingFleet {
  readonly fleet: SimulatedFleet;
  readonly calls: ScheduledCall[] = [];
  private readonly policies: Policy[];
  private readonly processes = new Map<SimulatedInstance, Process>();
  private slotEntry: SlotEntry | undefined;
  private pausedUntilUs = 0;
  private hasUnreadDecisions = false;

  constructor(private readonly options: SchedulingOptions) {
    const { limit, requests, policy, onOutage } = options;
    const policyOf = (name: string, { capacity, refill, perMs }: LimitTerms, more = {}): Policy =>
      policySchema.parse({
        ...{ name, capacity, refill, per: `${perMs}ms`, onOutage },
        ...{ whenEmpty: 'wait', maxWait: '1h', maxQueue: 10_000, ...more },
      });
    this.policies = requests
      ? [policyOf(POLICY, limit), policyOf(PARENT_POLICY, requests, policy)]
      : [policyOf(POLICY, limit, policy)];
    const embed = (instance: SimulatedInstance): void => this.embed(instance);
    this.fleet = new SimulatedFleet({ ...options, parent: requests, embed });
    this.fleet.settleIn();
  }

  get nowUs(): number {
    return this.fleet.timeline.nowUs;
  }

  /** `done` is called once the call is refused, or has run. */
  call(index: number, work: Workload, done?: () => void): ScheduledCall {
    const { fleet } = this;
    const instance = fleet.instances[index % fleet.instances.length]!;
    const call: ScheduledCall = { instance, key: KEY, startUs: this.nowUs, runsForUs: 0, ...work };
    this.calls.push(call);
    fleet.calls.push(call);
    instance.run(() => this.take(call, done));
    return call;
  }

  /** As the server does once an instance has asked for it. */
  pause(forUs: number): void {
    this.pausedUntilUs = Math.max(this.pausedUntilUs, this.nowUs + forUs);
    for (const instance of this.fleet.instances) {
      this.fleet.push(instance, () => this.tellPause(instance));
    }
  }

  async runUntil(untilUs: number): Promise<void> {
    const { timeline } = this.fleet;
    while (timeline.nowUs < untilUs) {
      timeline.runUntil(Math.min(untilUs, timeline.nowUs + STEP_US));
      if (!this.hasUnreadDecisions) continue;
      this.hasUnreadDecisions = false;
      await Promise.resolve();
    }
  }

  private take(call: ScheduledCall, done: (() => void) | undefined): void {
    const { instance, estimate: cost = call.cost, priority, tenant } = call;
    const process = this.processes.get(instance)!;
    const { engine } = process;
    const end = (): void => {
      call.endUs = this.nowUs;
      call.wasPaused = this.nowUs < process.pausedUntilUs;
      instance.noteSpent(call, instance.state(KEY));
    };
    const read = (decision: Decision): void => {
      call.outcome = decision.allowed ? LocalResult.admitted : LocalResult.empty;
      const forUs = decision.allowed ? call.runsForUs : AFTER_REFUSAL_US;
      this.fleet.timeline.at(call.endUs! + forUs, () => {
        instance.run(() => {
          decision.settle(call.cost, POLICY);
          decision.release();
        });
        done?.();
      });
    };
    const policy = engine.policies.find(POLICY)!;
    const requests = engine.policies.find(PARENT_POLICY);
    const taken = requests
      ? engine.takeAll(
          [
            { policy: requests, key: KEY, options: {} },
            { policy, key: KEY, options: { cost } },
          ],
          { priority, tenant },
        )
      : engine.take(policy, KEY, { cost, priority, tenant });
    if (!(taken instanceof PendingDecision)) {
      end();
      return read(taken);
    }
    taken.onEnd = () => {
      end();
      this.hasUnreadDecisions = true;
    };
    void taken.decision.then(read);
  }

  private embed(instance: SimulatedInstance): void {
    const later = (delayMs: number, work: () => void): void =>
      instance.at(instance.nowUs + Math.ceil(delayMs * 1000), work);
    const slots = new SlotHolder({
      timeoutMs: TIMEOUT_MS,
      later,
      send: (message) => instance.link?.send('up', () => this.serveSlots(instance, message)),
    });
    const engine = new Engine({
      clock: { calendar: instance.calendar, nowUs: () => instance.nowUs, followWallClock() {} },
      timers: timersOn(later),
      digests,
      maxKeys: 1000,
      declared: this.policies,
      holder: instance.holder,
      fleetSlots: slots,
    });
    for (const { name } of this.policies)
      engine.policies.setInstances(name, this.options.instances);
    this.processes.set(instance, { engine, slots, pausedUntilUs: 0 });
    instance.onLink = (change) => {
      // A server that has just started knows of no slots, until each instance states its own.
      if (change === 'disconnected' && !this.fleet.server.isUp) this.slotEntry = undefined;
      if (change === 'connected' && this.pausedUntilUs > 0) this.tellPause(instance);
      slots[change]();
    };
  }

  private tellPause(instance: SimulatedInstance): void {
    const process = this.processes.get(instance)!;
    const forUs = this.pausedUntilUs - this.nowUs;
    if (forUs <= 0) return;
    // Its clock may run fast.
    process.pausedUntilUs = this.nowUs + forUs * (1 - (this.options.drift ?? 0)) - 1;
    process.engine.followPause(POLICY, KEY, forUs / 1000);
  }

  private serveSlots(asker: SimulatedInstance, { asks }: SlotAsks): void {
    const { fleet } = this;
    const answer = (holder: string, slot: SlotAnswer): void => {
      for (const [instance, { slots }] of this.processes) {
        if (instance.id === holder) fleet.push(instance, () => slots.receive([slot]));
      }
    };
    if (!fleet.server.isUp) return;
    if (fleet.server.isFailing) return asks.forEach(({ id }) => answer(asker.id, [id, 'failed']));
    const { entry, answers } = applySlotAsks(
      this.slotEntry,
      asks.map((ask) => ({ ...ask, holder: asker.id })),
      this.options.policy?.maxConcurrent ?? Infinity,
      fleet.timeline.epochUs,
    );
    this.slotEntry = entry;
    for (const [holder, slot] of answers) {
      if (holder === asker.id) answer(holder, slot);
      else fleet.replicas.broadcast(() => answer(holder, slot));
    }
  }
}

function timersOn(later: (delayMs: number, work: () => void) => void): Timers {
  const cleared = new WeakSet<object>();
  return {
    setTimeout(run, delayMs) {
      const timer = {};
      // As Node's, a timer takes a millisecond at least.
      later(Math.max(1, delayMs), () => cleared.has(timer) || run());
      return timer;
    },
    clearTimeout: (timer) => void (timer && cleared.add(timer)),
  };
}
