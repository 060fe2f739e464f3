import type { ChangeReply } from '@spillway/contracts';
import type { UseMutationResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { useAction } from '../../data/queries';
import { describeFault } from '../../ui/field-names';
import { Field, Input } from '../../ui/fields';
import type { Draft } from '../../ui/form';
import { useToast } from '../../ui/toasts';
import { RolloutStatus } from './rollout-status';

interface Outcome<Reply> {
  /** Says what was done. */
  title: ReactNode;
  /** Whose rollout to follow. */
  policy?: string;
  onDone(reply: Reply): void;
}

/** A change to policies or overrides. Afterwards a message follows it across the fleet. */
export function useChange<Reply extends ChangeReply>(
  run: () => Promise<Reply>,
  { title, policy, onDone }: Outcome<Reply>,
): UseMutationResult<Reply, Error, void> {
  const toast = useToast();
  return useAction(run, (reply) => {
    const { changed, rollout, warnings } = reply.change;
    toast({
      title: changed ? title : 'Nothing had to change',
      detail: (
        <>
          {policy && rollout && <RolloutStatus policy={policy} initial={rollout} />}
          {warnings.slice(0, 3).map((warning, index) => (
            <p key={index} className="text-warn">
              {describeFault(warning)}
            </p>
          ))}
        </>
      ),
    });
    onDone(reply);
  });
}

export function ReasonField(props: ReturnType<Draft<{ reason: string }>['text']>): ReactNode {
  return (
    <Field label="Reason" name="reason">
      <Input placeholder="Optional. Kept in the history." {...props} />
    </Field>
  );
}
