import type { PolicyView } from '@spillway/contracts';
import { useUnsaved } from '../../data/unsaved';
import { draftOf, type Draft } from '../../ui/form';
import {
  BLANK_DRAFT,
  draftOfPolicy,
  mergeDrafts,
  sameDraft,
  type PolicyDraft,
} from './policy-draft';

interface Edit {
  /** The version that the first keystroke changed. None for a new policy. */
  base: PolicyView | undefined;
  values: PolicyDraft;
}

export interface PolicyEditing {
  draft: Draft<PolicyDraft>;
  base: PolicyView | undefined;
  isEdited: boolean;
  /** Someone else has saved since `base`. */
  isBehind: boolean;
  catchUp(): void;
  discard(): void;
}

const asSaved = (policy: PolicyView | undefined): PolicyDraft =>
  policy ? draftOfPolicy(policy) : BLANK_DRAFT;

/** Follows the saved policy until something is typed. A new policy's `name` is empty. */
export function usePolicyDraft(name: string, policy: PolicyView | undefined): PolicyEditing {
  const [edit, setEdit] = useUnsaved<Edit>(`policy/${name}`);
  const { base, values } = edit ?? { base: policy, values: asSaved(policy) };
  const keep = (next: Edit): void =>
    setEdit(sameDraft(next.values, asSaved(next.base)) ? null : next);
  return {
    draft: draftOf(values, (change) => keep({ base, values: { ...values, ...change } })),
    base,
    isEdited: edit !== null,
    isBehind: base?.version !== policy?.version,
    catchUp: () =>
      keep({ base: policy, values: mergeDrafts(asSaved(base), values, asSaved(policy)) }),
    discard: () => setEdit(null),
  };
}
