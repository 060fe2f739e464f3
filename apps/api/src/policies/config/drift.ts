import {
  fieldChanges,
  identityOf,
  type FieldError,
  type ManagedItem,
  type Policy,
  type UndoneDrift,
} from '@spillway/contracts';
import type { CatalogState } from '../catalog/catalog-state';
import { keyHashOf, overrideOf } from '../catalog/logged-change';
import { withLaterDefaults } from '../catalog/stored-policy';
import type { Draft, PolicyDraft } from '../changes/draft';
import type { ItemName, Mark } from './managed.store';

export const POLICIES = 'policies';

/** What a draft does to one policy or item. */
export interface Touched extends ItemName {
  before: object | null;
  after: object | null;
  share?: PolicyDraft;
}

const editsPermanent = ({ changesToShow }: PolicyDraft): boolean =>
  changesToShow.some((change) => !overrideOf(change).expiresAt);

/** Temporary overrides and customers are never a file's, so they do not count. */
export function touchedBy({ policies, items = [] }: Draft): Touched[] {
  return [
    ...policies
      .filter((share) => share.editsPolicy || editsPermanent(share))
      .map((share) => ({
        section: POLICIES,
        name: share.name,
        before: share.before,
        after: share.after,
        share,
      })),
    ...items.map((item) => ({ ...item, name: (item.after ?? item.before)!.name })),
  ];
}

export function driftOf(
  { section, fields }: Mark,
  live: object | null,
): Pick<ManagedItem, 'fields' | 'isDeleted'> {
  const applied = fields && section === POLICIES ? withLaterDefaults(fields as Policy) : fields;
  return { fields: live && applied ? fieldChanges(applied, live) : [], isDeleted: !live };
}

/** For a change that is not from the mark's source. An apply that names none may still be of that file. */
export function driftWarning(
  { name, share, after }: Touched,
  mark: Mark,
  { verb, source }: Draft,
): FieldError[] {
  const { fields, isDeleted } = driftOf(mark, after);
  const departs = (!share || share.editsPolicy) && (isDeleted || fields.length > 0);
  if (!departs && !(mark.managesOverrides && share && editsPermanent(share))) return [];
  const what = departs ? `"${name}" is` : `The permanent overrides of "${name}" are`;
  const managed = `${what} managed in ${mark.source}`;
  if (verb === 'apply' && !source) {
    const message = `${managed}. If this is that file, apply it with that source, or this will count as drift. If not, make the change there too`;
    return [{ field: 'source', message }];
  }
  const message = `${managed}, and the next apply of that file may undo this. Make the change there too`;
  return [{ field: '', message }];
}

/** Of all that an apply changes in one policy or item, that which was changed live since the last one. */
export function undoneDrift(
  { section, name, before, after, share }: Touched,
  mark: Mark,
  state: CatalogState,
): UndoneDrift[] {
  const { fields, isDeleted } = driftOf(mark, before);
  const changing = new Set(fieldChanges(before, after).map(({ field }) => field));
  const undone = fields.filter(({ field }) => changing.has(field));
  const listed = new Set(mark.keyHashes);
  const overrides = (mark.managesOverrides && share && !isDeleted ? share.changesToShow : [])
    .map(overrideOf)
    .filter((override) => {
      if (override.expiresAt) return false;
      const live = state.require(name).overrides.get(identityOf(override));
      return live ? live.version > mark.version : listed.has(keyHashOf(override.key));
    })
    .map(({ key }) => key);
  const hasDrifted = isDeleted || undone.length + overrides.length > 0;
  return hasDrifted ? [{ section, name, fields: undone, isDeleted, overrides }] : [];
}
