import { fieldChanges, type PolicyView } from '@spillway/contracts';
import { useMemo, useState, type ReactNode } from 'react';
import { ApiError } from '../../data/api';
import { useCan } from '../../data/session';
import { Button } from '../../ui/button';
import { Form } from '../../ui/form';
import { plural } from '../../ui/format';
import { Panel } from '../../ui/page';
import { FaultList } from '../changes/change-preview';
import { ChangeLimitButton, KeyLink } from '../keys/key-links';
import { ManagedNotice } from '../policies/managed';
import { WhatIf } from '../tuning/what-if';
import { DeletePolicyButton } from './delete-policy';
import { DraftSummary } from './draft-summary';
import { patchBetween, parseDraft, policyOf } from './policy-draft';
import { PolicyFields } from './policy-fields';
import { ConflictNotice, ReviewDialog } from './review-dialog';
import type { PolicyEditing } from './use-policy-draft';

interface PolicyEditorProps {
  /** As it is saved now. None for a new one. */
  policy?: PolicyView;
  editing: PolicyEditing;
  onDeleted?(): void;
}

export function PolicyEditor({
  policy: current,
  editing,
  onDeleted,
}: PolicyEditorProps): ReactNode {
  const canEdit = useCan('operator');
  const { draft, base } = editing;
  const [reviewing, setReviewing] = useState(false);
  const [refusal, setRefusal] = useState<Error>();
  const saved = base && policyOf(base);
  const { policy, faults } = useMemo(() => parseDraft(draft.values, base), [draft.values, base]);
  // A new policy is described before it has a name.
  const described = policy ?? parseDraft({ ...draft.values, name: 'new' }).policy;
  const changes = policy && saved ? fieldChanges(saved, policy).length : 0;

  function review(): void {
    setRefusal(policy ? undefined : new ApiError(422, 'The policy is not valid.', faults));
    setReviewing(policy !== undefined);
  }

  return (
    <Form onSubmit={review} error={refusal}>
      {current && <ManagedNotice section="policies" name={current.name} />}
      <ConflictNotice current={current} editing={editing} />
      <div className="grid items-start gap-4 xl:grid-cols-[minmax(0,1fr)_26rem]">
        <div className="@container min-w-0 rounded-lg border bg-surface">
          <fieldset
            disabled={!canEdit}
            className="min-w-0 divide-y"
            onChange={() => setRefusal(undefined)}
          >
            <PolicyFields draft={draft} isNew={!current} />
          </fieldset>
          {canEdit && (
            <div className="sticky bottom-0 flex items-center gap-2 rounded-b-lg border-t bg-surface px-4 py-2.5">
              <Button type="submit" variant="primary" disabled={saved && policy && changes === 0}>
                {current ? 'Review and save' : 'Review and create'}
              </Button>
              {editing.isEdited && <Button onClick={editing.discard}>Discard</Button>}
              <span className="flex-1 truncate text-muted">
                {changes > 0 && plural(changes, 'change')}
              </span>
              {current && (
                <DeletePolicyButton
                  policy={current}
                  onDeleted={() => {
                    editing.discard();
                    onDeleted?.();
                  }}
                />
              )}
            </div>
          )}
        </div>
        <div className="flex min-w-0 flex-col gap-4">
          <Panel title="In words">
            {described ? (
              <DraftSummary policy={described} saved={saved} unit={current?.unit} />
            ) : (
              <FaultList tone="warn" title="Not yet a valid policy" faults={faults} />
            )}
          </Panel>
          {current && (
            <Panel title="What if" hint="Try it on recorded demand before saving.">
              <WhatIf
                policy={current.name}
                proposal={
                  policy && { change: patchBetween(policyOf(current), policy), keepRates: true }
                }
                keyColumn={{
                  header: 'Key',
                  grow: true,
                  cell: ({ key }) => (
                    <span className="flex items-center gap-1">
                      <span className="truncate">
                        <KeyLink policy={current.name} keyName={key} />
                      </span>
                      <ChangeLimitButton policy={current.name} keyName={key} />
                    </span>
                  ),
                }}
              />
            </Panel>
          )}
        </div>
      </div>
      {reviewing && policy && (
        <ReviewDialog
          policy={policy}
          current={current}
          editing={editing}
          onClose={() => setReviewing(false)}
        />
      )}
    </Form>
  );
}
