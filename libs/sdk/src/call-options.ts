// An option that is misspelt, or given to a call that has no use for it, must not pass in silence.
import { InvalidCall, quoted } from '@spillway/engine';
import type { TakeRequest } from './types/limiter';

type Method = 'take' | 'takeNow' | 'reserve';

const CHARGE_OPTIONS = 'cost, plan, parentKeys';

/** A request of `takeAll` will do as the options of a call on its own policy and key. */
export function checkOptions(method: Method, policy: string, key: string, options: object): void {
  if (typeof options !== 'object') throw notAnObject(method, options);
  for (const name in options) {
    if (name === 'cost' || name === 'plan' || name === 'parentKeys' || name === 'signal') continue;
    if (name === 'policy' && (options as TakeRequest).policy === policy) continue;
    if (name === 'key' && (options as TakeRequest).key === key) continue;
    if (name !== 'horizon' || method !== 'reserve') throw unknownOption(method, name);
  }
}

export function checkRequest(request: TakeRequest): void {
  if (typeof request !== 'object' || request === null) {
    throw new InvalidCall(
      'requests',
      `a request of takeAll must be an object, not ${quoted(request)}`,
    );
  }
  for (const name in request) {
    if (name === 'policy' || name === 'key') continue;
    if (name === 'cost' || name === 'plan' || name === 'parentKeys') continue;
    throw new InvalidCall(
      name,
      `a request of takeAll has no field ${quoted(name)}; its fields are policy, key, ${CHARGE_OPTIONS}`,
    );
  }
}

export function checkTakeAllOptions(options: object): void {
  if (typeof options !== 'object') throw notAnObject('takeAll', options);
  for (const name in options) if (name !== 'signal') throw unknownOption('takeAll', name);
}

function unknownOption(method: Method | 'takeAll', name: string): InvalidCall {
  const known = {
    take: `${CHARGE_OPTIONS}, signal`,
    takeNow: CHARGE_OPTIONS,
    reserve: `${CHARGE_OPTIONS}, signal, horizon`,
    takeAll: `signal (${CHARGE_OPTIONS} go in each request)`,
  }[method];
  return new InvalidCall(name, `${method} has no option ${quoted(name)}; it has ${known}`);
}

function notAnObject(method: string, options: unknown): InvalidCall {
  return new InvalidCall('options', `${method} needs an object as options, not ${quoted(options)}`);
}
