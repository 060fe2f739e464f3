import { Injectable } from '@nestjs/common';
import {
  changesPeriod,
  customerPlanIn,
  MAX_CHANGES_SHOWN,
  sameLimit,
  type ChangeReceipt,
  type LimitEffect,
} from '@spillway/contracts';
import { nextSlice, sliceIsOver, visitAll } from '../../platform';
import { storedKeyOf, type CatalogState, type PolicyState } from '../catalog/catalog-state';
import { PolicyDraft, type Draft } from '../changes/draft';
import { CallerPlans } from './caller-plans';
import { customersByPlan } from './customers-by-plan';
import { effectWarnings, type Assessment } from './effect-warnings';
import { limitLayersOf, phasesOf, reachable, type Layer, type Subject } from './limit-layers';
import { TouchedSubjects } from './touched-subjects';

/** Scripts that save seldom read these, and should not wait for a long list. */
const MAX_EFFECTS_OF_A_SAVE = 100;

type Sides<State> = { before: State; after: State };

/** The one answer to "what will this save do?": the limits in force before and after a change. */
@Injectable()
export class Effects {
  constructor(private readonly callerPlans: CallerPlans) {}

  async of(
    draft: Draft,
    states: Sides<CatalogState>,
    isPreview: boolean,
  ): Promise<Pick<ChangeReceipt, 'effects' | 'effectsLeftOut' | 'warnings'>> {
    const restatesRate = draft.policies.some(
      ({ before, after }) => before && after && changesPeriod(before, after),
    );
    const room = isPreview || restatesRate ? MAX_CHANGES_SHOWN : MAX_EFFECTS_OF_A_SAVE;
    const assessments: Assessment[] = [];
    let effectsLeftOut = 0;
    for (const share of sharesOf(draft, states.before)) {
      if (sliceIsOver()) await nextSlice();
      const sides = { before: states.before.get(share.name), after: states.after.get(share.name) };
      const touched = new TouchedSubjects(share, room - assessments.length);
      await touched.find(sides.after, states.after.customers);
      if (draft.customers && sides.after?.customers) touched.addCustomers(draft.customers);
      if (draft.keyAction) touched.add({ subject: 'key', name: draft.keyAction.key });
      effectsLeftOut += touched.leftOut;
      const onPlans =
        sides.after?.customers && touched.all.some(({ subject }) => subject === 'plan')
          ? await customersByPlan(sides.after, sides.after.customers)
          : undefined;
      const nowMs = Date.now();
      const parentLimit = parentLimitOf(sides.after, states.after, nowMs);
      await visitAll(await this.withCallerPlans(touched.all, sides), (subject) =>
        assessments.push({
          share,
          parentLimit,
          ...assess(share.name, subject, sides, onPlans, nowMs),
        }),
      );
    }
    const effects = assessments.map(({ effect }) => effect);
    return { effects, effectsLeftOut, warnings: effectWarnings(draft, assessments) };
  }

  private async withCallerPlans(
    subjects: Subject[],
    { before, after }: Sides<PolicyState | undefined>,
  ): Promise<Subject[]> {
    if (!before) return subjects;
    const states = after ? [before, after] : [before];
    const keys = subjects.flatMap(({ subject, name }) => (subject === 'key' ? name : []));
    const plans = await this.callerPlans.ifKnown(states, keys);
    return subjects.map((subject) =>
      subject.subject === 'key' ? { ...subject, callerPlan: plans.get(subject.name) } : subject,
    );
  }
}

/** A change to customers touches each `perCustomer` policy, though it edits none. */
function sharesOf({ policies, customers }: Draft, before: CatalogState): PolicyDraft[] {
  const edited = new Set(policies.map(({ name }) => name));
  const others = customers
    ? before.perCustomer().filter(({ policy }) => !edited.has(policy.name))
    : [];
  return [...policies, ...others.map((state) => PolicyDraft.within(state))];
}

/** Of the parent's usual key, if the parent is enforced. */
function parentLimitOf(
  child: PolicyState | undefined,
  state: CatalogState,
  nowMs: number,
): Assessment['parentLimit'] {
  const link = child?.policy.parent;
  const parent = link && state.get(link.policy);
  if (parent?.policy.mode !== 'enforce') return undefined;
  return limitLayersOf(parent, { subject: 'key', name: link!.key }, nowMs)[0]!.limit;
}

function assess(
  policy: string,
  asked: Subject,
  states: Sides<PolicyState | undefined>,
  onPlans: Map<string, number> | undefined,
  nowMs: number,
): Omit<Assessment, 'share' | 'parentLimit'> {
  const layersIn = (state: PolicyState | undefined): Layer[] =>
    state ? reachable(limitLayersOf(state, asked, nowMs)) : [];
  const scheduleOf = (state: PolicyState | undefined, layers: Layer[]): LimitEffect['after'] =>
    state ? { mode: state.policy.mode, phases: phasesOf(layers) } : null;
  const [before, after] = [layersIn(states.before), layersIn(states.after)];
  const saved = states.after?.policy;
  const { subject, name } = asked;
  const effect: LimitEffect = {
    policy,
    subject,
    name: subject === 'key' && saved ? storedKeyOf(saved, name) : name,
    customerName:
      subject === 'key'
        ? (states.after?.customers?.get(name) ?? states.before?.customers?.get(name))?.name
        : undefined,
    customers: subject === 'plan' && onPlans ? (onPlans.get(name) ?? 0) : undefined,
    before: scheduleOf(states.before, before),
    after: scheduleOf(states.after, after),
    masks: [
      ...coverOf(before, after),
      ...(isOverruled(asked, states, after) ? (['override'] as const) : []),
      ...(saved && saved.mode !== 'enforce' ? [saved.mode] : []),
    ],
  };
  return { effect, before, after };
}

function sameLayer(a: Layer, b: Layer | undefined): boolean {
  return (
    b !== undefined &&
    a.override?.expiresAt === b.override?.expiresAt &&
    sameLimit(a.limit, b.limit)
  );
}

function sameLayers(a: Layer[], b: Layer[]): boolean {
  return a.length === b.length && a.every((layer, depth) => sameLayer(layer, b[depth]));
}

function withoutCalendar(layer: Layer): Layer {
  return { ...layer, limit: { ...layer.limit, timeZone: undefined, billingAnchor: undefined } };
}

/** Whether a customer's plan changes beneath a permanent override, which it never gets past. */
function isOverruled(
  { subject, name }: Subject,
  states: Sides<PolicyState | undefined>,
  after: Layer[],
): boolean {
  const [was, now] = [states.before, states.after].map(
    (state) => state && customerPlanIn(state.policy, state.customers?.get(name)),
  );
  return subject === 'key' && was !== now && after.at(-1)?.override !== undefined;
}

/** A layer that the change leaves in force, above all that it changes. */
function coverOf(before: Layer[], after: Layer[]): LimitEffect['masks'] {
  const [top] = after;
  if (!top?.override) return [];
  if (top.limit.capacity === 0) {
    const staysBlocked = before.some((layer) => sameLayer(top, layer));
    return staysBlocked && !sameLayers(before, after) ? ['block'] : [];
  }
  // A new anchor or zone applies to the top layer too, so it is not hidden, and uncovers nothing.
  const [was, now] = [before.map(withoutCalendar), after.map(withoutCalendar)];
  const staysOnTop = top.override.expiresAt && sameLayer(now[0]!, was[0]);
  return staysOnTop && !sameLayers(was, now) ? ['temporary'] : [];
}
