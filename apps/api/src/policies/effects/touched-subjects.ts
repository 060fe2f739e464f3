import {
  resolveTerms,
  sameLimit,
  type Override,
  type PartialLimit,
  type Policy,
} from '@spillway/contracts';
import { nextSlice, sliceIsOver } from '../../platform';
import { storedKeyOf, type PolicyState } from '../catalog/catalog-state';
import { shapeOf, SHAPES } from '../catalog/limit-shapes';
import { ruleOfCustomer, type CustomerTree } from '../catalog/customer-tree';
import { keyOf, overrideOf, sameFields } from '../catalog/logged-change';
import { layersOf } from '../catalog/override-stack';
import type { CustomerDraft } from '../changes/customer-draft';
import type { PolicyDraft } from '../changes/draft';
import { subjectOf, type Subject } from './limit-layers';

const LOOKS_PER_CLOCK_READ = 256;

/** Finds whose limits one policy's share of a change touches, and counts those that find no room. */
export class TouchedSubjects {
  leftOut = 0;
  private readonly found = new Map<string, Subject>();

  constructor(
    private readonly share: PolicyDraft,
    private readonly room: number,
  ) {}

  get all(): Subject[] {
    return [...this.found.values()];
  }

  /** `saved` is the policy after the change. A deleted one is touched as a whole. */
  async find(saved: PolicyState | undefined, customers: CustomerTree): Promise<void> {
    const { name, before, editsPolicy } = this.share;
    const after = saved?.policy;
    if (!before || !after || before.mode !== after.mode || differs(before, after, {}))
      this.add({ subject: 'policy', name });
    if (!after) return;
    const plans = editsPolicy ? changedPlans(before, after) : [];
    for (const plan of plans) this.add({ subject: 'plan', name: plan });
    this.addEdited();
    if (before && editsPolicy) await this.addFollowers(before, saved, new Set(plans));
    if (before && before.perCustomer !== after.perCustomer)
      await this.addCustomersOnPlans(customers, after);
  }

  /** A new name or note is no matter for limits. */
  addCustomers({ all, toShow }: CustomerDraft): void {
    for (const change of toShow) {
      if (!sameFields(ruleOfCustomer(change.before), ruleOfCustomer(change.after)))
        this.add({ subject: 'key', name: keyOf(change) });
    }
    this.leftOut += all.length - toShow.length;
  }

  /** A key whose override moves to its hash is one subject, under the name by which it came first. */
  add(touched: Subject): void {
    const { subject, name } = touched;
    const id = `${subject} ${subject === 'key' ? storedKeyOf(this.share.after!, name) : name}`;
    if (this.found.has(id)) return;
    if (this.found.size < this.room) this.found.set(id, touched);
    else this.leftOut++;
  }

  /** When a policy starts or ceases to follow customers' plans. */
  private async addCustomersOnPlans(customers: CustomerTree, policy: Policy): Promise<void> {
    for (const plan of Object.keys(policy.plans)) {
      const batchSize = this.room - this.found.size;
      const first =
        batchSize > 0 ? await customers.search({ plan }, { batchSize }).next() : undefined;
      const listed = first && !first.done ? first.value : [];
      for (const { id } of listed) this.add({ subject: 'key', name: id });
      this.leftOut += (customers.planUse.get(plan) ?? 0) - listed.length;
    }
  }

  private addEdited(): void {
    const { beneathTemporary, changesToShow, overrides } = this.share;
    const listed = new Set([...beneathTemporary, ...changesToShow]);
    for (const change of listed) this.add(subjectOf(overrideOf(change)));
    this.leftOut += overrides.length - listed.size;
  }

  /** Overrides that take a changed field from the policy or a plan. Their number needs no scan. */
  private async addFollowers(
    before: Policy,
    { policy: after, overrides }: PolicyState,
    plans: Set<string>,
  ): Promise<void> {
    const follows = (shape: PartialLimit): boolean => differs(before, after, shape);
    const byShape = SHAPES.map(follows);
    let unseen = overrides.countLimits(follows);
    for (const plan of plans) unseen += overrides.planUse.get(plan) ?? 0;

    let looks = 0;
    for (const override of overrides.rules()) {
      if (unseen === 0 || this.found.size >= this.room) break;
      if (++looks % LOOKS_PER_CLOCK_READ === 0 && sliceIsOver()) await nextSlice();
      for (const layer of override.noteOnly ? [] : layersOf(override)) {
        if (!(layer.plan === undefined ? byShape[shapeOf(layer)] : plans.has(layer.plan))) continue;
        unseen--;
        this.add(subjectOf(layer));
      }
    }
    this.leftOut += unseen;
  }
}

function differs(before: Policy, after: Policy, own: PartialLimit, plan?: string): boolean {
  const override = plan === undefined ? (own as Override) : undefined;
  return !sameLimit(resolveTerms(before, override, plan), resolveTerms(after, override, plan));
}

function changedPlans(before: Policy | null, after: Policy): string[] {
  const names = new Set([...Object.keys(after.plans), ...Object.keys(before?.plans ?? {})]);
  return [...names].filter((plan) => !before || differs(before, after, {}, plan));
}
