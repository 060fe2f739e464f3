import { Injectable } from '@nestjs/common';
import type { FieldError, Policy, Rollout } from '@spillway/contracts';
import type { z } from 'zod';
import { mayUsePolicy, type Actor } from '../access';
import type { Transaction } from '../platform';

/** Returns why a policy may not be changed so, or deleted (`after` is undefined), if it may not. */
export type Veto = (
  before: Policy,
  after: Policy | undefined,
) => string | undefined | Promise<string | undefined>;
export type KeyHook = (policy: string, key: string) => unknown;
export type PolicyHook = (policy: string) => unknown;
/** The plan that each of these keys' callers last named, for those that named one. */
export type CallerPlanSource = (policy: string, keys: string[]) => Promise<Map<string, string>>;
/** The policies under which a feature has stored something about a customer. */
export type CustomerPolicySource = (id: string) => Promise<string[]>;
/** How far these policies' changes have spread, after waiting at most `waitMs` for all to have them. */
export type RolloutSource = (policies: string[], waitMs: number) => Promise<Rollout>;

/** A list that another feature keeps in the config file, beside `policies`. Names identify its items. */
export interface ConfigSection<Item extends { name: string } = { name: string }> {
  /** Its field in the file. */
  name: string;
  /** The first half of its audit actions. */
  subjectType: string;
  itemSchema: z.ZodType<Item>;
  read(): Promise<Item[]>;
  /** The policy that an item needs. Such a policy cannot be deleted from under it. */
  policyOf(item: Item): string | undefined;
  /** With any key of that policy as it is stored, so hashed if it is secret. */
  asStored(item: Item, policy: Policy): Item;
  /** Whatever else would keep the item from being saved, given that policy as the change leaves it. */
  faults(item: Item, policy: Policy | undefined): Promise<FieldError[]>;
  /** Creates, changes or deletes one item, with its audit record, using only `tx`. */
  write(
    tx: Transaction,
    change: { before: Item | null; after: Item | null },
    by: { actor: Actor; reason?: string },
  ): Promise<void>;
}

/** An item that names no policy concerns them all. */
export function mayUseItem(actor: Actor, section: ConfigSection, item: { name: string }): boolean {
  const policy = section.policyOf(item);
  return policy === undefined ? actor.policies === null : mayUsePolicy(actor, policy);
}

/** How features that depend on policies take part in changes to them. Register in a constructor. */
@Injectable()
export class PolicyHooks {
  readonly vetoes: Veto[] = [];
  readonly refillers: KeyHook[] = [];
  readonly erasers: KeyHook[] = [];
  readonly customerPolicySources: CustomerPolicySource[] = [];
  readonly hashers: PolicyHook[] = [];
  readonly sections: ConfigSection[] = [];
  rollout: RolloutSource | undefined;
  callerPlans: CallerPlanSource | undefined;

  veto(veto: Veto): void {
    this.vetoes.push(veto);
  }

  /** Runs on the replica that took the call, before instances are told. */
  onRefill(hook: KeyHook): void {
    this.refillers.push(hook);
  }

  /** Runs on the replica that took the call. It must be safe to repeat. */
  onErase(hook: KeyHook): void {
    this.erasers.push(hook);
  }

  /**
   * Runs after a policy's keys have become secret, until it has once succeeded. It must hash or
   * erase each plain key that the feature has stored, and be safe to repeat, also on two replicas at once.
   */
  onKeysSecret(hook: PolicyHook): void {
    this.hashers.push(hook);
  }

  /** Erasing the customer runs `onErase` for each of them, also if the history has forgotten them. */
  provideCustomerPolicies(source: CustomerPolicySource): void {
    this.customerPolicySources.push(source);
  }

  provideCallerPlans(source: CallerPlanSource): void {
    this.callerPlans = source;
  }

  provideRollout(source: RolloutSource): void {
    this.rollout = source;
  }

  addSection<Item extends { name: string }>(section: ConfigSection<Item>): void {
    this.sections.push(section);
  }

  section(name: string): ConfigSection {
    return this.sections.find((section) => section.name === name)!;
  }
}
