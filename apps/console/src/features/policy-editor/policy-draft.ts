import {
  labelSchema,
  policyFaults,
  policySchema,
  withRatesKept,
  type FieldError,
  type Policy,
  type PolicyView,
} from '@spillway/contracts';
import { fieldErrorsOf, typedNumber } from '../../ui/form';
import { limitFrom, typedLimit, type TypedLimit } from '../limits/limit-fields';

export type PlanRow = TypedLimit & { name: string };
export type CostRow = { name: string; tokens: string };

/** A policy as it is typed. Plans and costs are rows, so that a name can be half typed. */
export interface PolicyDraft
  extends
    TypedLimit,
    Pick<
      Policy,
      | 'name'
      | 'scope'
      | 'mode'
      | 'whenEmpty'
      | 'maxWait'
      | 'onOutage'
      | 'secretKeys'
      | 'perCustomer'
    > {
  resets: NonNullable<Policy['resets']> | '';
  timeZone: string;
  keyedBy: string;
  protects: string;
  maxQueue: string;
  maxConcurrent: string;
  concurrencyScope: Policy['scope'] | '';
  parentPolicy: string;
  parentKey: string;
  envoyDomain: string;
  envoyEntries: { name: string; value: string }[];
  envoyCostsAfterwards: boolean;
  plans: PlanRow[];
  costs: CostRow[];
}

export function policyOf(view: PolicyView): Policy {
  const { version, updatedAt, overrideCount, unit, planUse, children, ...policy } = view;
  return policy;
}

export function draftOfPolicy(policy: Policy): PolicyDraft {
  const { name, scope, mode, whenEmpty, maxWait, onOutage, secretKeys, perCustomer } = policy;
  return {
    ...{ name, scope, mode, whenEmpty, maxWait, onOutage, secretKeys, perCustomer },
    ...typedLimit(policy),
    resets: policy.resets ?? '',
    timeZone: policy.timeZone ?? '',
    keyedBy: policy.keyedBy ?? '',
    protects: policy.protects ?? '',
    maxQueue: String(policy.maxQueue),
    maxConcurrent: String(policy.maxConcurrent ?? ''),
    concurrencyScope: policy.concurrencyScope ?? '',
    parentPolicy: policy.parent?.policy ?? '',
    parentKey: policy.parent?.key ?? '',
    envoyDomain: policy.envoy?.domain ?? '',
    envoyCostsAfterwards: policy.envoy?.costsAfterwards === true,
    envoyEntries: (policy.envoy?.entries ?? []).map(({ key, value = '' }) => ({
      name: key,
      value,
    })),
    plans: Object.entries(policy.plans).map(([plan, limit]) => ({
      name: plan,
      ...typedLimit(limit),
    })),
    costs: Object.entries(policy.costs).map(([cost, tokens]) => ({
      name: cost,
      tokens: String(tokens),
    })),
  };
}

export const BLANK_DRAFT: PolicyDraft = {
  ...draftOfPolicy(policySchema.parse({ name: 'new', capacity: 40, refill: 20 })),
  name: '',
};

const filledIn = <Row extends object>(rows: Row[]): Row[] =>
  rows.filter((row) => Object.values(row).some((text) => text !== ''));

/** Checked on the rows, because an object cannot hold a name twice. */
function nameFaults(list: 'plans' | 'costs', rows: { name: string }[]): FieldError[] {
  return rows.flatMap(({ name }, index) => {
    const repeated = rows.findIndex((row) => row.name === name) < index;
    const message = repeated
      ? 'is there twice'
      : labelSchema.safeParse(name).error?.issues[0]!.message;
    return message ? [{ field: `${list}.${name}.name`, message }] : [];
  });
}

/** A field that is off the screen can be neither seen nor fixed, so it stays as it was saved. */
function withoutHiddenEdits(draft: PolicyDraft, saved: Policy | undefined): PolicyDraft {
  const { maxWait, maxQueue, onOutage, timeZone } = saved ? draftOfPolicy(saved) : BLANK_DRAFT;
  return {
    ...draft,
    ...(draft.whenEmpty !== 'wait' && { maxWait, maxQueue }),
    ...(draft.resets === '' && { timeZone }),
    ...(draft.scope !== 'fleet' && draft.concurrencyScope !== 'fleet' && { onOutage }),
  };
}

/** The policy, or what keeps the draft from being one. */
export function parseDraft(
  typed: PolicyDraft,
  saved?: Policy,
): { policy?: Policy; faults: FieldError[] } {
  const draft = withoutHiddenEdits(typed, saved);
  const { parentPolicy, parentKey, envoyDomain, envoyEntries, envoyCostsAfterwards, ...fields } =
    draft;
  const entries = filledIn(envoyEntries).map(({ name, value }) => ({
    key: name,
    ...(value && { value }),
  }));
  const isQuota = draft.resets !== '';
  const [plans, costs] = [filledIn(draft.plans), filledIn(draft.costs)];
  const parsed = policySchema.safeParse({
    ...fields,
    ...limitFrom(draft, isQuota),
    // Left blank, it would silently become a second.
    per: isQuota ? undefined : draft.per,
    resets: draft.resets || undefined,
    timeZone: draft.timeZone.trim() || undefined,
    keyedBy: draft.keyedBy || undefined,
    protects: draft.protects || undefined,
    maxWait: draft.maxWait || undefined,
    maxQueue: typedNumber(draft.maxQueue),
    maxConcurrent: typedNumber(draft.maxConcurrent),
    concurrencyScope: draft.concurrencyScope || undefined,
    parent: parentPolicy ? { policy: parentPolicy, key: parentKey } : undefined,
    envoy: envoyDomain
      ? { domain: envoyDomain, entries, ...(envoyCostsAfterwards && { costsAfterwards: true }) }
      : undefined,
    plans: Object.fromEntries(plans.map((plan) => [plan.name, limitFrom(plan, isQuota)])),
    costs: Object.fromEntries(costs.map((cost) => [cost.name, typedNumber(cost.tokens)])),
  });
  const badNames = [...nameFaults('plans', plans), ...nameFaults('costs', costs)];
  const others = parsed.success ? policyFaults(parsed.data) : fieldErrorsOf(parsed.error);
  const faults = [
    ...badNames,
    ...others.filter(({ field }) => !badNames.some((bad) => bad.field === `${field}.name`)),
  ];
  const policy = faults.length === 0 ? parsed.data : undefined;
  return { policy: policy && saved ? withRatesKept(saved, policy) : policy, faults };
}

const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

export const sameDraft = (a: PolicyDraft, b: PolicyDraft): boolean =>
  (Object.keys(a) as (keyof PolicyDraft)[]).every((field) => same(a[field], b[field]));

function mergeFields<Fields extends object>(base: Fields, mine: Fields, theirs: Fields): Fields {
  const merged = { ...theirs };
  for (const field in mine) if (!same(mine[field], base[field])) merged[field] = mine[field];
  return merged;
}

function mergeRows<Row extends { name: string }>(base: Row[], mine: Row[], theirs: Row[]): Row[] {
  const find = (rows: Row[], { name }: Row): Row | undefined =>
    rows.find((row) => row.name === name);
  const kept = mine.flatMap((row) => {
    const [before, now] = [find(base, row), find(theirs, row)];
    if (before && now) return [mergeFields(before, row, now)];
    return same(before, row) ? [] : [row];
  });
  return [...kept, ...theirs.filter((row) => !find(base, row) && !find(mine, row))];
}

/** Someone else's version, with just the fields that were edited here laid over it. */
export function mergeDrafts(
  base: PolicyDraft,
  mine: PolicyDraft,
  theirs: PolicyDraft,
): PolicyDraft {
  return {
    ...mergeFields(base, mine, theirs),
    plans: mergeRows(base.plans, mine.plans, theirs.plans),
    costs: mergeRows(base.costs, mine.costs, theirs.costs),
  };
}

/** The JSON merge patch (RFC 7396) that turns `before` into `after`, as the what-if takes it. */
export function patchBetween(before: object, after: object): Record<string, unknown> {
  const [old, next] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const changed = [...new Set([...old.keys(), ...next.keys()])].filter(
    (name) => !same(old.get(name), next.get(name)),
  );
  return Object.fromEntries(
    changed.map((name) => {
      const value: unknown = next.get(name) ?? null;
      const nested = typeof value === 'object' && value !== null;
      return [name, nested ? patchBetween(old.get(name) ?? {}, value) : value];
    }),
  );
}
