import { durationMs, type BatchReply, type Policy } from '@spillway/contracts';
import type { PolicyDeclaration } from '../types/policy';
import type { Logger } from '../types/limiter';
import { mistake } from './settings';

const DEFAULTS = { per: '1s', maxWait: '1s', costs: {}, plans: {} };

/** The policies as the code declares them, and as the server last said that they are. */
export class KnownPolicies {
  private readonly declared: Map<string, PolicyDeclaration & { name: string }>;
  private readonly current = new Map<string, { version?: number; policy: Policy }>();
  private readonly maxWaitsMs = new Map<string, number>();

  constructor(
    policies: Record<string, PolicyDeclaration>,
    private readonly logger: Logger,
  ) {
    this.declared = new Map(
      Object.entries(policies).map(([name, fields]) => [name, { ...fields, name }]),
    );
    // Of the fields left unset here, each reads as its default does.
    for (const [name, fields] of this.declared) {
      const given = Object.entries(fields).filter(([, value]) => value !== undefined);
      this.current.set(name, { policy: { ...DEFAULTS, ...Object.fromEntries(given) } as Policy });
    }
  }

  get names(): string[] {
    return [...this.declared.keys()];
  }

  get areAllHeardOf(): boolean {
    return this.names.every((name) => this.current.get(name)!.version !== undefined);
  }

  find(name: string): Policy | undefined {
    return this.current.get(name)?.policy;
  }

  declaration(name: string): PolicyDeclaration {
    const declaration = this.declared.get(name);
    if (declaration) return declaration;
    throw mistake(`the policy "${name}" is not declared; those are ${this.names.join(', ')}`);
  }

  /** Throws for an undeclared policy too. */
  checkKey(policy: string, key: string): string {
    this.declaration(policy);
    if (typeof key === 'string' && key !== '') return key;
    throw mistake(`policy "${policy}" needs a string as key, and not an empty one`);
  }

  hasSecretKeys(name: string): boolean {
    return Boolean(
      this.declared.get(name)?.secretKeys || this.current.get(name)?.policy.secretKeys,
    );
  }

  /** The policy, and then its parents. */
  chainOf(name: string): Policy[] {
    const chain: Policy[] = [];
    let policy = this.current.get(name)?.policy;
    while (policy && !chain.includes(policy)) {
      chain.push(policy);
      policy = policy.parent && this.current.get(policy.parent.policy)?.policy;
    }
    return chain;
  }

  /** The longest that a call on these policies may wait for tokens. */
  maxWaitMs(names: readonly string[]): number {
    let maxMs = 0;
    for (const name of names) maxMs = Math.max(maxMs, this.maxWaitMsOf(name));
    return maxMs;
  }

  private maxWaitMsOf(name: string): number {
    let waitMs = this.maxWaitsMs.get(name);
    if (waitMs !== undefined) return waitMs;
    const waits = this.chainOf(name).filter(
      ({ whenEmpty, mode = 'enforce' }) => whenEmpty === 'wait' && mode === 'enforce',
    );
    waitMs = Math.max(0, ...waits.map(({ maxWait }) => durationMs(maxWait)));
    this.maxWaitsMs.set(name, waitMs);
    return waitMs;
  }

  /** What a batch says of the policies that it names. */
  describe(names: Iterable<string>): {
    declared: object[];
    versions: Record<string, number | undefined>;
  } {
    const all = new Set(names);
    for (const name of all) {
      for (const policy of [this.declared.get(name), this.current.get(name)?.policy]) {
        if (policy?.parent) all.add(policy.parent.policy);
      }
    }
    return {
      declared: [...all].flatMap((name) => this.declared.get(name) ?? []),
      versions: Object.fromEntries([...all].map((name) => [name, this.current.get(name)?.version])),
    };
  }

  learn(policies: BatchReply['policies']): void {
    for (const known of policies) {
      const { name, secretKeys } = known.policy;
      if (!secretKeys && this.declared.get(name)?.secretKeys) {
        this.logger.warn(
          `the keys of "${name}" are hashed here, so its overrides and customers match none of them`,
        );
      }
      this.current.set(name, known);
      this.maxWaitsMs.clear();
    }
  }
}
