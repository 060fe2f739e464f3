import { policySchema, type PolicyDeclaration, type UsageFrame } from '@spillway/contracts';
import * as digests from '@spillway/contracts/keys';
import {
  UnreportedFrames,
  Engine,
  PendingDecision,
  type ChargeOptions,
  type EngineOptions,
} from '..';

export const policyOf = (name: string, fields: PolicyDeclaration) =>
  policySchema.parse({ ...fields, name });

/** An engine whose clock moves only when it is set, and whose timers never ring. */
export function testEngine(
  policies: Record<string, PolicyDeclaration>,
  options: Partial<EngineOptions> = {},
) {
  const time = { us: 0 };
  const backlog = new UnreportedFrames(Infinity, () => {});
  const engine = new Engine({
    clock: { calendar: { epochOffsetUs: 0 }, nowUs: () => time.us, followWallClock() {} },
    timers: { setTimeout: () => ({}), clearTimeout() {} },
    digests,
    maxKeys: 1_000_000,
    declared: Object.entries(policies).map(([name, fields]) => policyOf(name, fields)),
    onFrame: (frame) => backlog.add(frame),
    ...options,
  });
  const find = (name: string) => engine.policies.find(name)!;
  return {
    engine,
    time,
    take: (name: string, key: string, options?: ChargeOptions) =>
      engine.takeNow(find(name), key, options)!,
    /** Never by the fast path. */
    takeAll(...requests: [name: string, key: string, options?: ChargeOptions][]) {
      const taken = engine.takeAll(
        requests.map(([name, key, options]) => ({ policy: find(name), key, options })),
      );
      if (taken instanceof PendingDecision) throw new Error('The call waits');
      return taken;
    },
    /** As the server would get it. */
    report(): UsageFrame[] {
      engine.policies.closeFrames();
      return JSON.parse(JSON.stringify(backlog.take(Infinity)));
    },
  };
}
