import {
  envoyMatchId,
  MAX_NAME_LENGTH,
  prefixOf,
  type ConfigFile,
  type EnvoyEntry,
  type EnvoyMatch,
} from '@spillway/contracts';
import { hash } from 'node:crypto';
import type { Rule } from './ratelimit-file';

export type Policies = NonNullable<ConfigFile['policies']>;
type Fields = Policies[string];

const PASSES: Fields = { capacity: 1, refill: 1, mode: 'off' };
const PERIODS: Record<string, string> = { second: '1s', year: '365d' };
const DIGEST_LENGTH = 6;

/** That service counts in windows of the clock, as a quota does. */
function limitOf({ unit, requests: capacity }: NonNullable<Rule['limit']>): Fields {
  const per = PERIODS[unit];
  return per ? { capacity, refill: capacity, per } : { capacity, resets: unit as Fields['resets'] };
}

/** Whether every value that `narrow` matches is one that `wide` does. */
function covers(wide: EnvoyEntry, narrow: EnvoyEntry): boolean {
  if (wide.key !== narrow.key) return false;
  const prefix = prefixOf(wide);
  if (prefix === undefined) return wide.value === narrow.value;
  return (prefixOf(narrow) ?? narrow.value!).startsWith(prefix);
}

/** Turns one domain's rules into policies that decide each descriptor as they did. */
export class DomainImport {
  private readonly matches = new Set<string>();

  constructor(
    private readonly domain: string,
    private readonly policies: Policies,
  ) {}

  addAll(rules: Rule[]): void {
    this.addRules(rules, []);
    for (const entries of limitedPaths(rules)) this.keepDeadEnds(rules, [], entries);
  }

  private addRules(rules: Rule[], above: EnvoyEntry[]): void {
    const exceptions = exceptionsAmong(rules, above);
    for (const rule of rules) {
      const { entry, limit, isShadow, name } = rule;
      const entries = [...above, entry];
      this.addRules(rule.rules, entries);
      if (exceptions.has(rule) || (!limit && rule.rules.length > 0)) continue;
      const overrides = prefixOf(entry) === '' ? overridesOf(rule, exceptions) : [];
      const fields = limit && { ...limitOf(limit), ...(isShadow && { mode: 'shadow' as const }) };
      this.add(
        entries,
        { ...(fields ?? PASSES), ...(overrides.length > 0 && { overrides }) },
        name,
      );
    }
  }

  /**
   * That service takes the most specific branch, and lets a descriptor pass if it leads nowhere. The
   * server would go back and try a wider one, so each such end needs a policy that is off.
   */
  private keepDeadEnds(rules: Rule[], above: EnvoyEntry[], [entry, ...rest]: EnvoyEntry[]): void {
    const follow = (rule: Rule | undefined, taken: EnvoyEntry): void => {
      if (rule && rest.length > 0) this.keepDeadEnds(rule.rules, [...above, taken], rest);
      else if (!rule?.limit) this.add([...above, taken, ...rest], PASSES);
    };
    const wider = rules.filter((rule) => covers(rule.entry, entry!));
    follow(
      wider.find((rule) => wider.every((other) => covers(other.entry, rule.entry))),
      entry!,
    );
    for (const rule of rules) {
      if (covers(entry!, rule.entry) && !covers(rule.entry, entry!)) follow(rule, rule.entry);
    }
  }

  private add(entries: EnvoyEntry[], fields: Fields, name?: string): void {
    const envoy = { domain: this.domain, entries };
    if (this.matches.has(envoyMatchId(envoy))) return;
    this.matches.add(envoyMatchId(envoy));
    const open = entries.filter((entry) => prefixOf(entry) !== undefined).map(({ key }) => key);
    const keyedBy = open.length > 0 && { keyedBy: open.join(' and ').slice(0, 200) };
    this.policies[this.nameFor(envoy, name)] = { ...fields, ...keyedBy, envoy };
  }

  private nameFor(envoy: EnvoyMatch, given: string | undefined): string {
    const words = envoy.entries.map(({ key, value }) => (value ? `${key}-${value}` : key));
    const parts = [this.domain, ...(given ? [given] : words)].map(toNamePart);
    const name = parts.filter(Boolean).join('.');
    const isOwn = parts.every(Boolean) && !Object.hasOwn(this.policies, name);
    if (isOwn && name.length <= MAX_NAME_LENGTH) return name;
    const digest = hash('sha256', envoyMatchId(envoy)).slice(0, DIGEST_LENGTH);
    return `${name.slice(0, MAX_NAME_LENGTH - DIGEST_LENGTH - 1) || 'envoy'}-${digest}`;
  }
}

function toNamePart(text: string): string {
  const plain = text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  return plain.replace(/[^a-z0-9._]+/g, '-').replace(/^-|-$/g, '');
}

function limitedPaths(rules: Rule[]): EnvoyEntry[][] {
  return rules.flatMap(({ entry, limit, rules: below }) =>
    [...(limit ? [[]] : []), ...limitedPaths(below)].map((rest) => [entry, ...rest]),
  );
}

/** The rules that only give one value another number than the rest have, and so can be overrides. */
function exceptionsAmong(rules: Rule[], above: EnvoyEntry[]): Set<Rule> {
  if (above.some((entry) => prefixOf(entry) !== undefined)) return new Set();
  const open = rules.filter(({ entry }) => prefixOf(entry) !== undefined);
  return new Set(
    rules.filter(({ entry, limit, isShadow }) => {
      const [general, ...others] = open.filter((other) => covers(other.entry, entry));
      if (!limit || prefixOf(entry) !== undefined || others.length > 0) return false;
      return (
        general?.entry.value === undefined &&
        general?.limit?.unit === limit.unit &&
        general.isShadow === isShadow
      );
    }),
  );
}

function overridesOf(general: Rule, exceptions: Set<Rule>): NonNullable<Fields['overrides']> {
  return [...exceptions]
    .filter(({ entry }) => entry.key === general.entry.key)
    .map(({ entry, limit }) => {
      const { capacity, refill } = limitOf(limit!);
      return { key: entry.value!, capacity, ...(refill !== undefined && { refill }) };
    });
}
