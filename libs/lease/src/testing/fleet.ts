import { SPENT } from '@spillway/bucket';
import { LocalResult } from '../holder/outcome';
import type { TakeResult } from '../holder/pending-call';
import { SimulatedFleet, type FleetOptions } from '../simulator/fleet';
import type { SimulatedCall } from '../simulator/instance';
import { isAdmitted } from '../simulator/measure';
import { POLICY } from '../simulator/server';

export const SECOND = 1e6;
export const HOUR_MS = 3_600_000;

export const limit = (capacity: number, refill: number, perMs = 1000) => ({
  capacity,
  refill,
  perMs,
});
export const quota = (capacity: number) => ({ ...limit(capacity, 0), resets: 'month' as const });
export const passed = (calls: SimulatedCall[]) => calls.filter(isAdmitted).length;
export const inOutage = ({ outcome }: SimulatedCall) =>
  outcome === LocalResult.admittedInOutage || outcome === LocalResult.refusedInOutage;

/** A simulated fleet, with the steps that scenarios are written in. */
export class Fleet extends SimulatedFleet {
  /** Instances that hold their allowances already. */
  static of(instances: number, terms: FleetOptions['limit'], options: Partial<FleetOptions> = {}) {
    const fleet = new Fleet({ instances, limit: terms, ...options });
    if (options.allowances !== false) fleet.settleIn();
    return fleet;
  }

  /** Instances that hold only leases. */
  static leasing(...[instances, terms, options]: Parameters<typeof Fleet.of>) {
    return Fleet.of(instances, terms, { ...options, allowances: false });
  }

  get entry() {
    return this.server.entries.get(`${POLICY} key`)!;
  }

  get charged() {
    return this.entry.bucket[SPENT];
  }

  get held() {
    return this.entry.holds?.reduce((sum, hold) => sum + hold.tokens, 0) ?? 0;
  }

  wait(spanUs: number) {
    this.timeline.runFor(spanUs);
  }

  /** Makes calls all at once, and lets them finish. */
  burst(index: number, count: number, cost = 1) {
    const calls = Array.from({ length: count }, () => this.call(index, 'key', cost));
    while (calls.some((call) => call.endUs === undefined)) this.wait(1000);
    return calls;
  }

  /** Every instance makes this many calls at once. */
  burstOnAll(count: number, key = 'key') {
    const calls = this.instances.flatMap((_, index) =>
      everyOf(count).map(() => this.call(index, key)),
    );
    this.wait(SECOND);
    return calls;
  }

  /** Each call is made when the one before it has ended. */
  inTurn(index: number, count: number, gapUs = 0) {
    return everyOf(count).map(() => {
      const [call] = this.burst(index, 1);
      this.wait(gapUs);
      return call!;
    });
  }

  /** Evenly spaced calls, on the given instances in turn. */
  steady(indexes: number[], perSecond: number, seconds: number) {
    return Array.from({ length: perSecond * seconds }, (_, turn) => {
      const call = this.call(indexes[turn % indexes.length]!);
      this.wait(SECOND / perSecond);
      return call;
    });
  }

  adjust(index: number, tokens: number) {
    const instance = this.instances[index]!;
    instance.run(() => instance.holder.adjust(instance.state('key'), tokens, instance.nowUs));
  }

  /** Milliseconds until the work may start, or undefined if the reservation is refused. */
  reserve(index: number, costs: number[], horizonUs: number) {
    const instance = this.instances[index]!;
    const madeAtUs = instance.nowUs;
    const results: TakeResult[] = [];
    costs.forEach((cost, place) => {
      const requests = [{ state: instance.state('key'), cost }];
      instance.holder.take(
        requests,
        { horizonUs },
        (result) => (results[place] = result),
        madeAtUs,
      );
    });
    this.wait(20_000);
    return results.map(({ refusedBy, startsAtUs = madeAtUs }) =>
      refusedBy ? undefined : Math.round((startsAtUs - madeAtUs) / 1e5) * 100,
    );
  }
}

export const everyOf = (count: number) => Array.from({ length: count }, (_, index) => index);
