import { checkRequestSchema, type DecisionFields, type Policy } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { useAction } from '../../data/queries';
import { FormDialog } from '../../ui/dialog';
import { Field, Input, Select } from '../../ui/fields';
import { typedNumber, useDraft } from '../../ui/form';
import { formatCount, formatDuration } from '../../ui/format';
import { Notice } from '../../ui/notice';
import type { KeyLimits } from './look-up-key';
import { REASONS } from './reasons';

interface TestCallDialogProps {
  policy: Policy;
  lookup: KeyLimits;
  onClose(): void;
}

export function TestCallDialog({ policy, lookup, onClose }: TestCallDialogProps): ReactNode {
  const draft = useDraft({
    cost: '1',
    plan: lookup.callerPlan ?? '',
    parentKey: policy.parent?.key ?? '',
  });
  const { cost, plan, parentKey } = draft.values;
  const costNames = Object.keys(policy.costs);
  const plans = Object.keys(policy.plans).map((value) => ({ value, label: value }));
  const call = useAction(async () =>
    api.post<DecisionFields>('/check', {
      alsoAnswers: 429,
      body: checkRequestSchema.parse({
        policy: policy.name,
        key: lookup.key,
        // A secret key is known here only by its hash.
        storedKeys: true,
        plan: plan || undefined,
        parentKeys: policy.parent && { [policy.parent.policy]: parentKey },
        cost: costNames.includes(cost) ? cost : typedNumber(cost),
      }),
    }),
  );
  return (
    <FormDialog
      title="Send a test call"
      description="It is a real call: it spends this key’s tokens and shows in its usage."
      submitLabel="Send"
      action={call}
      onClose={onClose}
    >
      <Field label="Cost" name="cost" hint={['Tokens', ...costNames].join(', or ')}>
        <Input {...draft.text('cost')} />
      </Field>
      {plans.length > 0 && (
        <Field label="Plan that the caller names">
          <Select {...draft.choice('plan')} options={[{ value: '', label: 'None' }, ...plans]} />
        </Field>
      )}
      {policy.parent && (
        <Field label={`Key in ${policy.parent.policy}`} name={`parentKeys.${policy.parent.policy}`}>
          <Input {...draft.text('parentKey')} />
        </Field>
      )}
      <div role="status">{call.data && <Answer decision={call.data} />}</div>
    </FormDialog>
  );
}

function Answer({ decision }: { decision: DecisionFields }): ReactNode {
  const { reason, remaining, limit, retryAfterMs, policy } = decision;
  if (reason === 'ok') {
    return (
      <Notice tone="good" title="Admitted">
        {formatCount(remaining)} of {formatCount(limit)} tokens remain.
      </Notice>
    );
  }
  return (
    <Notice tone="warn" title={`Rejected by ${policy}: ${REASONS[reason].meaning}`}>
      {retryAfterMs === null
        ? 'Waiting cannot help.'
        : `It would pass in ${formatDuration(retryAfterMs)}.`}
    </Notice>
  );
}
