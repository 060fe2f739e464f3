import { toMicroseconds } from '@spillway/bucket';
import { durationMs, type Priority, type TrafficClass } from '@spillway/contracts';
import type { Timer } from '../host';
import type { LivePolicy } from '../policies/live-policy';
import type { Waiter } from '../scheduling/tenant-queue';
import type { Bill } from './bill';
import type { Claim } from './claim';
import type { Decision } from './decision';
import type { CallOptions } from './request';

/**
 * A call is `open` while it is being decided or waits in a queue, asking while the server has it,
 * and `over` once it is decided or cancelled.
 */
export type CallState = 'open' | 'asking-for-slots' | 'asking-for-tokens' | 'over';

/** One call, from its arrival to its decision. */
export class Call implements Waiter {
  readonly priority: Priority;
  readonly tenant: string;
  readonly maxWaitUs: number;
  readonly horizonUs: number | undefined;
  readonly holdMs: number | undefined;

  /** A reservation does not, nor a call that nobody will release. */
  takesSlots: boolean;

  state: CallState = 'open';
  decision: Decision | undefined = undefined;
  /** Gets a decision that was not made at once. */
  deliver: ((decision: Decision) => void) | undefined = undefined;

  /** Set on a call that plays out what one limit in shadow mode would have done to another call. */
  shadowOf: Bill | undefined = undefined;

  /** How many queues it has joined. The scheduler keeps this and the next four. */
  moves = 0;
  hasHadTurn = false;
  wakeAtUs = Infinity;
  timer: Timer | undefined = undefined;
  wake: () => void = doNothing;

  /** Only a call that `isAwaited` may wait or ask the server. */
  constructor(
    readonly order: number,
    readonly arrivedUs: number,
    public bill: Bill,
    readonly isAwaited: boolean,
    { priority = 'normal', tenant = '', maxWait = Infinity, horizonUs, holdMs }: CallOptions,
  ) {
    this.priority = priority;
    this.tenant = tenant;
    this.maxWaitUs = toMicroseconds(typeof maxWait === 'number' ? maxWait : durationMs(maxWait));
    this.horizonUs = horizonUs;
    this.holdMs = holdMs;
    this.takesSlots = horizonUs === undefined && holdMs !== 0;
  }

  /** The claims that can refuse it. */
  get enforced(): readonly Claim[] {
    const { claims } = this.bill;
    return this.shadowOf || claims.every(isEnforced) ? claims : claims.filter(isEnforced);
  }

  get hasTicket(): boolean {
    return this.bill.claims.some(({ ticket }) => ticket);
  }

  /** For the ledger, which needs telling only of what is not the default. */
  get trafficClass(): TrafficClass | undefined {
    const { priority, tenant } = this;
    return priority === 'normal' && tenant === '' ? undefined : { priority, tenant };
  }

  /** The end of its wait under one policy. */
  deadlineUs({ maxWaitUs }: LivePolicy): number {
    return this.arrivedUs + Math.min(maxWaitUs, this.maxWaitUs);
  }

  mayWait(policy: LivePolicy, nowUs: number): boolean {
    return policy.waits && this.horizonUs === undefined && nowUs < this.deadlineUs(policy);
  }

  waitedMs(nowUs: number): number {
    return this.moves === 0 ? 0 : Math.max(0, Math.round((nowUs - this.arrivedUs) / 1000));
  }
}

function isEnforced({ mode }: Claim): boolean {
  return mode === 'enforce';
}

export function doNothing(): void {}
