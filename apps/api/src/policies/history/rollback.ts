import {
  identityOf,
  MAX_ERRORS_LISTED,
  policySchema,
  type Customer,
  type CustomerChange,
  type FieldError,
} from '@spillway/contracts';
import type { z } from 'zod';
import { fieldErrorsOf, Problem, visitAll } from '../../platform';
import type { CatalogState } from '../catalog/catalog-state';
import {
  decodeParts,
  keyOf,
  overrideOf,
  sameFields,
  type ItemChange,
  type LoggedPolicyChange,
} from '../catalog/logged-change';
import { remainingOf } from '../catalog/override-stack';
import { fieldsOfCustomer } from '../catalog/customer-tree';
import { sameOverride } from '../catalog/stored-override';
import { CustomerDraft } from '../changes/customer-draft';
import { PolicyDraft, type Draft } from '../changes/draft';
import { revert } from '../definitions/json-merge';
import type { ConfigSection } from '../policy-hooks';

const CHANGED_SINCE = 'has been changed again since';

const asJson = (value: object | null): unknown => JSON.parse(JSON.stringify(value));

/** Works out the change that undoes an earlier one, and where that would overwrite a later one. */
export class Rollback {
  private readonly policies: PolicyDraft[] = [];
  private customers: CustomerDraft | undefined;
  private readonly items: ItemChange[] = [];
  private readonly conflicts: FieldError[] = [];

  constructor(
    private readonly state: CatalogState,
    private readonly version: number | null,
  ) {}

  async undoPolicy({ name, before, after, parts }: LoggedPolicyChange): Promise<void> {
    const path = `policies.${name}`;
    const current = this.state.get(name);
    const target = this.undoFields(path, { before, after, current: current?.policy ?? null });
    if (!target) {
      if (before)
        throw Problem.conflict(`The policy "${name}" has been deleted since. Roll that back first`);
      if (!current) return;
      this.policies.push(await PolicyDraft.deleting(current));
      let later = 0;
      await visitAll(
        current.overrides.rules(),
        ({ version }) => void (later += Number(version !== this.version)),
      );
      if (later > 0)
        this.conflict(
          `${path}.overrides`,
          `${later.toLocaleString('en')} of them were saved later`,
        );
      return;
    }

    if (before && !before.secretKeys && after?.secretKeys && parts.length > 0) {
      throw Problem.conflict(
        `This change hashed the keys of "${name}", and the plain keys are no longer known. To turn secretKeys off, remove its overrides first`,
      );
    }
    const share = new PolicyDraft(name, current, valid(policySchema, path, target));
    const nowMs = Date.now();
    await visitAll(decodeParts(parts), (change) => {
      const identity = identityOf(overrideOf(change));
      const existing = current?.overrides.get(identity);
      const [restored, left, now] = [change.before, change.after, existing].map((override) =>
        remainingOf(override, nowMs),
      );
      if (!sameOverride(now, left) && !sameOverride(now, restored))
        this.conflict(`${path}.overrides.${identity.key}`);
      if (restored) share.set(restored);
      else if (existing) share.remove(existing);
    });
    this.policies.push(share);
  }

  /** Field by field, so that undoing a change of plan keeps a later change of name. */
  async undoCustomers(parts: string[]): Promise<void> {
    if (parts.length === 0) return;
    const share = (this.customers = new CustomerDraft(this.state.customers));
    await visitAll(decodeParts<CustomerChange>(parts), (change) => {
      const existing = this.state.customers.get(keyOf(change));
      const current = existing ? fieldsOfCustomer(existing) : null;
      const restored = this.undoFields(`customers.${keyOf(change)}`, { ...change, current });
      if (restored) share.set(restored as Customer);
      else if (existing) share.remove(existing);
    });
  }

  async undoItem(
    section: ConfigSection,
    { before, after }: Omit<ItemChange, 'section'>,
  ): Promise<void> {
    const { name } = (after ?? before)!;
    const path = `${section.name}.${name}`;
    const current = (await section.read()).find((item) => item.name === name) ?? null;
    const target = this.undoFields(path, { before, after, current });
    const restored = target && valid(section.itemSchema, path, target);
    if (!sameFields(current, restored))
      this.items.push({ section: section.name, before: current, after: restored });
  }

  draft(force: boolean): Draft {
    if (this.conflicts.length > 0 && !force) {
      const detail = `${Problem.invalid(this.conflicts).message}. Nothing was rolled back. Set force to do it all the same`;
      throw Problem.conflict(detail, this.conflicts);
    }
    return {
      verb: 'rollback',
      policies: this.policies,
      customers: this.customers,
      items: this.items,
    };
  }

  private undoFields(
    path: string,
    { before, after, current }: Record<'before' | 'after' | 'current', object | null>,
  ): object | null {
    const versions = { before: asJson(before), after: asJson(after), current: asJson(current) };
    return revert(versions, (field) => this.conflict([path, ...field].join('.'))) as object | null;
  }

  private conflict(field: string, message = CHANGED_SINCE): void {
    if (this.conflicts.length < MAX_ERRORS_LISTED) this.conflicts.push({ field, message });
  }
}

/** Old fields may not go with the ones that were set since. */
function valid<Value>(schema: z.ZodType<Value>, path: string, fields: object): Value {
  const { data, error } = schema.safeParse(fields);
  if (!error) return data;
  const errors = fieldErrorsOf(error, path);
  throw Problem.conflict(
    `It no longer fits what has been changed since: ${Problem.invalid(errors).message}`,
    errors,
  );
}
