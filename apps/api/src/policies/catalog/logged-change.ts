import {
  identityOf,
  type CustomerChange,
  type Edit,
  type Override,
  type OverrideChange,
  type Policy,
} from '@spillway/contracts';
import { crc32 } from 'node:zlib';
import { ruleOfCustomer } from './customer-tree';
import { toRule } from './stored-override';

/** The `policy` of the parts that hold customers, who belong to no one policy. */
export const OF_CUSTOMERS = '';

/** One policy's share of a change. `before` and `after` are equal if only its overrides changed. */
export interface LoggedPolicyChange {
  name: string;
  before: Policy | null;
  after: Policy | null;
  /** Each is the JSON of up to a batch of OverrideChanges. A deleted policy's list all that it had. */
  parts: string[];
}

/** A change to an item of another feature's config section. */
export interface ItemChange<Item = { name: string }> {
  section: string;
  before: Item | null;
  after: Item | null;
}

/** One version of the installation, as the log holds it. */
export interface LoggedChange {
  version: number;
  at: string;
  policies: LoggedPolicyChange[];
  items: ItemChange[];
  /** Each is the JSON of up to a batch of CustomerChanges. */
  customerParts: string[];
  /** A key of its only policy, whose bucket was filled. */
  refilledKey?: string;
}

/** The side of a change that exists. Both have the same key and match. */
export function overrideOf({ before, after }: OverrideChange): Override {
  return (after ?? before)!;
}

/** Stored beside each part, so that a key's history is found without reading the others. */
export function keyHashOf(key: string): number {
  return crc32(key) | 0;
}

/** The key of an override, or the id of a customer. */
export function keyOf({ before, after }: OverrideChange | CustomerChange): string {
  const side = (after ?? before)!;
  return 'key' in side ? side.key : side.id;
}

export function decodePart<Change = OverrideChange>(part: string): Change[] {
  return JSON.parse(part) as Change[];
}

export function* decodeParts<Change = OverrideChange>(parts: string[]): Generator<Change> {
  for (const part of parts) yield* decodePart<Change>(part);
}

/** Equality as JSON sees it, where a field that is `undefined` is not there. */
export function sameFields(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return false;
  if (Array.isArray(a) !== Array.isArray(b)) return false;
  const fieldOf = (fields: object, name: string): unknown =>
    Object.hasOwn(fields, name) ? fields[name as never] : undefined;
  return (
    Object.keys(a).every((name) => sameFields(fieldOf(a, name), fieldOf(b, name))) &&
    Object.keys(b).every((name) => Object.hasOwn(a, name) || fieldOf(b, name) === undefined)
  );
}

/** What limiters must do to follow a change, for some of the policies that it touched. */
export function* editsOf(change: LoggedChange, policies: LoggedPolicyChange[]): Generator<Edit> {
  for (const { name, before, after, parts } of policies) {
    if (!after) {
      yield { op: 'delete-policy', policy: name };
      continue;
    }
    if (!sameFields(before, after)) yield { op: 'policy', policy: after };
    for (const part of parts) {
      const edit: Edit = { op: 'overrides', policy: name, set: [], remove: [] };
      for (const override of decodePart(part)) {
        if (override.after && !override.after.noteOnly) edit.set.push(toRule(override.after));
        else if (override.before) edit.remove.push(identityOf(override.before));
      }
      yield edit;
    }
    if (change.refilledKey !== undefined)
      yield { op: 'refill', policy: name, key: change.refilledKey };
  }
}

/** What limiters of `perCustomer` policies must do. A new name or note is nothing to them. */
export function* customerEditsOf({ customerParts }: LoggedChange): Generator<Edit> {
  for (const part of customerParts) {
    const edit: Edit = { op: 'customers', set: [], remove: [] };
    for (const change of decodePart<CustomerChange>(part)) {
      const rule = ruleOfCustomer(change.after);
      if (sameFields(ruleOfCustomer(change.before), rule)) continue;
      if (rule) edit.set.push(rule);
      else edit.remove.push(keyOf(change));
    }
    if (edit.set.length + edit.remove.length > 0) yield edit;
  }
}
