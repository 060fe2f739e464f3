import {
  identityOf,
  type Override,
  type OverrideEdit,
  type OverrideView,
  type ParsedOverrideInput,
} from '@spillway/contracts';
import { Problem } from '../../platform';
import type { PolicyState } from '../catalog/catalog-state';
import { assertUnchanged, type ChangeRequest } from '../changes/change-request';
import type { Draft } from '../changes/draft';
import { editedOverride, withOnlyItsNote } from './edited-override';
import { OverrideEditor } from './override-editor';
import { addressFromId, findOverride, idOf } from './override-view';
import { WantedOverrides } from './wanted-overrides';

type Conditions = Pick<ChangeRequest, 'ifMatch' | 'ifNoneMatch'>;

const subjectOf = (key: string): string => `The override for ${JSON.stringify(key)}`;

/** Works out what the overrides that one API call sets, edits and removes amount to. */
export class OverridePlan {
  private readonly wanted: WantedOverrides;
  private readonly added: Override[] = [];
  private readonly removed: Override[] = [];
  /** Conditions are checked last, since a request that is wrong in itself should hear that. */
  private readonly checks: (() => void)[] = [];

  constructor(private readonly current: PolicyState) {
    this.wanted = new WantedOverrides(current.policy, 'refuse');
  }

  /** Returns it in stored form, unless it has a fault. `path` is where it lies in the body. */
  set(input: ParsedOverrideInput, path: string, conditions: Conditions = {}): Override | undefined {
    const address = input.id === undefined ? undefined : addressFromId(input.id);
    // A view that comes back with another key, match or permanence is a copy, and is to replace nothing.
    const isSame = (override: Override): boolean =>
      address !== undefined &&
      idOf(identityOf(override)) === idOf({ ...address, place: undefined });
    const target = isSame(input) ? findOverride(this.current, address) : undefined;
    const isAsRead = target !== undefined && input.expiresAt !== undefined;
    const override = this.add(isAsRead ? input : withOnlyItsNote(this.current, input), path);
    if (!override) return undefined;

    const isCopy = input.id !== undefined && input.version !== undefined && !isSame(override);
    const existing = target ?? findOverride(this.current, identityOf(override));
    this.checks.push(() =>
      assertUnchanged(subjectOf(override.key), existing, conditions, isCopy ? 0 : input.version),
    );
    // Whoever names the override that they read means to change that one, even to an earlier end.
    if (target) this.removed.push(target);
    return override;
  }

  edit(edit: OverrideEdit, path: string, callerPlan: string | undefined): void {
    const target = edit.id === undefined ? undefined : this.find(edit.id, path);
    if (edit.id !== undefined && !target)
      throw new Problem(
        412,
        `${subjectOf(addressFromId(edit.id)!.key)} no longer exists. Nothing was saved`,
      );
    const override = editedOverride(this.current, edit, target, callerPlan);
    if (target) this.removed.push(target);
    if (!target?.noteOnly || !override.noteOnly || override.note) this.add(override, path);
  }

  remove(
    { id, version }: { id: string; version?: number },
    path: string,
    conditions: Conditions = {},
  ): void {
    const existing = this.find(id, path);
    const address = addressFromId(id)!;
    if (!address.temporary && this.wanted.tree.get(address))
      throw Problem.invalidField(`${path}.id`, 'is also in "set" or "edit"');
    this.checks.push(() => assertUnchanged(subjectOf(address.key), existing, conditions, version));
    if (existing) this.removed.push(existing);
  }

  toDraft(): Draft {
    this.wanted.assertValid();
    for (const check of this.checks) check();
    const editor = new OverrideEditor(this.current);
    for (const override of this.removed) editor.remove(override);
    // Longest first, so that none of them replaces another.
    const endOf = ({ expiresAt }: Override): number => (expiresAt ? Date.parse(expiresAt) : 0);
    for (const override of this.added.toSorted((a, b) => endOf(b) - endOf(a))) editor.add(override);
    return { policies: [editor.toDraft()], warnings: this.wanted.warnings };
  }

  private add(override: Override, path: string): Override | undefined {
    const added = this.wanted.add(override, path);
    if (added) this.added.push(added);
    return added;
  }

  private find(id: string, path: string): OverrideView | undefined {
    const address = addressFromId(id);
    if (!address) throw Problem.invalidField(`${path}.id`, 'is not the id of an override');
    return findOverride(this.current, address);
  }
}
