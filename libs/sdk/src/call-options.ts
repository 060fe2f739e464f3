// An option that is misspelt, or given to a call that has no use for it, must not pass in silence.
import { durationMs, MAX_TENANT_LENGTH, PRIORITIES } from '@spillway/contracts';
import { InvalidCall, quoted } from '@spillway/engine';
import type { TakeRequest, WaitOptions } from './types/limiter';

type Method = 'take' | 'takeNow' | 'reserve';

const CHARGE_OPTIONS = 'cost, plan, parentKeys';
const WAIT_OPTIONS = 'priority, tenant, maxWait';

/** Parsing a duration costs several times a decision, and code gives the same one over and over. */
let lastGoodWait: unknown;

/** A request of `takeAll` will do as the options of a call on its own policy and key. */
export function checkOptions(method: Method, policy: string, key: string, options: object): void {
  if (typeof options !== 'object') throw notAnObject(method, options);
  for (const name in options) {
    if (name !== 'cost' && name !== 'plan') checkOption(method, policy, key, options, name);
  }
}

function checkOption(
  method: Method,
  policy: string,
  key: string,
  options: object,
  name: string,
): void {
  if (name === 'parentKeys' || name === 'signal') return;
  if (name === 'policy' && (options as TakeRequest).policy === policy) return;
  if (name === 'key' && (options as TakeRequest).key === key) return;
  const isKnown = method === 'reserve' ? name === 'horizon' : isWaitOption(options, name);
  if (!isKnown) throw unknownOption(method, name);
}

/** Throws for a bad value, whether or not this call will have to wait. */
function isWaitOption({ priority, tenant, maxWait }: WaitOptions, name: string): boolean {
  if (name === 'priority') {
    if (priority === undefined || PRIORITIES.includes(priority)) return true;
    throw new InvalidCall(
      name,
      `priority must be 'high', 'normal' or 'low', not ${quoted(priority)}`,
    );
  }
  if (name === 'tenant') {
    if (tenant === undefined || (typeof tenant === 'string' && tenant.length <= MAX_TENANT_LENGTH))
      return true;
    throw new InvalidCall(
      name,
      `tenant must be a string of at most ${MAX_TENANT_LENGTH} characters`,
    );
  }
  if (name !== 'maxWait') return false;
  if (maxWait === undefined || maxWait === lastGoodWait) return true;
  if (spanMsOf(maxWait) !== undefined) {
    lastGoodWait = maxWait;
    return true;
  }
  throw new InvalidCall(
    name,
    `maxWait must be milliseconds or a duration such as '2s', not ${quoted(maxWait)}`,
  );
}

/** Milliseconds, from a number of them or from a duration with a unit. */
export function spanMsOf(span: unknown): number | undefined {
  const ms = typeof span === 'string' && /[a-z]$/i.test(span) ? durationMs(span) : span;
  return typeof ms === 'number' && ms >= 0 ? ms : undefined;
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
  for (const name in options) {
    if (name !== 'signal' && !isWaitOption(options, name)) throw unknownOption('takeAll', name);
  }
}

function unknownOption(method: Method | 'takeAll', name: string): InvalidCall {
  const known = {
    take: `${CHARGE_OPTIONS}, ${WAIT_OPTIONS}, signal`,
    takeNow: `${CHARGE_OPTIONS}, ${WAIT_OPTIONS}`,
    reserve: `${CHARGE_OPTIONS}, signal, horizon`,
    takeAll: `${WAIT_OPTIONS}, signal (${CHARGE_OPTIONS} go in each request)`,
  }[method];
  return new InvalidCall(name, `${method} has no option ${quoted(name)}; it has ${known}`);
}

function notAnObject(method: string, options: unknown): InvalidCall {
  return new InvalidCall('options', `${method} needs an object as options, not ${quoted(options)}`);
}
