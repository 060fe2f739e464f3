import type { Decision } from '../../types/decision';
import type { TakeRequest, WaitOptions } from '../../types/limiter';
import type { AnyLimiter } from '../../types/remote';
import type { HeaderStyle } from './options';

/** A guard's options beyond its limits. Each is unset where the guard does not state it. */
export interface Handling {
  readonly headers: HeaderStyle | undefined;
  readonly holdUntil: 'response' | 'handler' | undefined;
  readonly wait: WaitOptions | undefined;
}

/** What a guard is about to charge a request. */
export interface Owed {
  readonly takes: TakeRequest[];
  readonly handling: Handling;
}

/** What one guard or middleware has charged a request. */
export interface RequestCharge {
  readonly limiter: AnyLimiter;
  readonly takes: readonly TakeRequest[];
  readonly decision: Decision;
  /** A later guard on the same bucket may change it. */
  handling: Handling;
}

/** Where all the guards of a request find its charges. */
export interface ChargeStore<Request> {
  get(request: Request): readonly RequestCharge[] | undefined;
  set(request: Request, charges: readonly RequestCharge[]): unknown;
}

/** Registered, so that the `import` and `require` builds see each other's charges. */
export const CHARGES = Symbol.for('spillway.charges');
export type Charged = object & { [CHARGES]?: readonly RequestCharge[] };

/** Returns all the request's charges. */
export function addCharge<Request>(
  store: ChargeStore<Request>,
  request: Request,
  charge: RequestCharge,
): readonly RequestCharge[] {
  const earlier = store.get(request);
  const charges = earlier ? [...earlier, charge] : [charge];
  store.set(request, charges);
  return charges;
}

export function findDecision(
  charges: readonly RequestCharge[] = [],
  policy?: string,
): Decision | undefined {
  return charges.findLast(
    ({ takes }) => policy === undefined || takes.some((take) => take.policy === policy),
  )?.decision;
}

const sameBucket = (a: TakeRequest, b: TakeRequest): boolean =>
  a.policy === b.policy && a.key === b.key;

const restates = (later: TakeRequest, earlier: TakeRequest): boolean =>
  (['cost', 'plan', 'parentKeys'] as const).some(
    (field) =>
      later[field] !== undefined && JSON.stringify(later[field]) !== JSON.stringify(earlier[field]),
  );

function overlay(earlier: Handling, later: Handling): Handling {
  return {
    headers: later.headers ?? earlier.headers,
    holdUntil: later.holdUntil ?? earlier.holdUntil,
    wait: {
      priority: later.wait?.priority ?? earlier.wait?.priority,
      tenant: later.wait?.tenant ?? earlier.wait?.tenant,
      maxWait: later.wait?.maxWait ?? earlier.wait?.maxWait,
    },
  };
}

/**
 * What is left to charge, so that a request pays each bucket once. Where a later guard states
 * other terms, such as a route's own cost, the earlier charge is cancelled and is owed anew on those.
 * Whatever the later guard does not state stays as the earlier one had it.
 */
export function stillOwed<Request>(
  store: ChargeStore<Request>,
  request: Request,
  limiter: AnyLimiter,
  wanted: Owed,
): Owed {
  let { takes: owed, handling } = wanted;
  for (const charge of store.get(request) ?? []) {
    const isPaid = (take: TakeRequest): boolean =>
      charge.takes.some((earlier) => sameBucket(take, earlier));
    if (charge.limiter !== limiter || !owed.some(isPaid)) continue;
    const restated = charge.takes.map((earlier) => {
      const later = owed.find((take) => sameBucket(take, earlier) && restates(take, earlier));
      if (!later) return earlier;
      const { cost = earlier.cost, plan = earlier.plan, parentKeys = earlier.parentKeys } = later;
      return { ...later, cost, plan, parentKeys };
    });
    owed = owed.filter((take) => !isPaid(take));
    if (restated.every((take, index) => take === charge.takes[index])) {
      charge.handling = overlay(charge.handling, wanted.handling);
      continue;
    }

    charge.decision.cancel();
    store.set(
      request,
      store.get(request)!.filter((other) => other !== charge),
    );
    owed = [...restated, ...owed];
    handling = overlay(charge.handling, handling);
  }
  return { takes: owed, handling };
}
