import type { PartialLimit } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { Field, Input } from '../../ui/fields';
import { typedNumber, type Draft } from '../../ui/form';

export interface TypedLimit {
  capacity: string;
  refill: string;
  per: string;
}

export const typedLimit = ({ capacity, refill, per }: PartialLimit): TypedLimit => ({
  capacity: String(capacity ?? ''),
  refill: String(refill ?? ''),
  per: per ?? '',
});

/** A quota has no rate, so whatever was typed for one is left out. */
export const limitFrom = (typed: TypedLimit, isQuota: boolean): PartialLimit => ({
  capacity: typedNumber(typed.capacity),
  refill: isQuota ? undefined : typedNumber(typed.refill),
  per: isQuota ? undefined : typed.per.trim() || undefined,
});

interface LimitInputsProps {
  draft: { text(name: keyof TypedLimit): ReturnType<Draft<TypedLimit>['text']> };
  isQuota: boolean;
  /** Shown in a blank field: the value that it takes, or words that say so. */
  inherited?: PartialLimit | string;
  /** Starts each field's name, as in `plans.pro.`. */
  path?: string;
  /** Takes the focus when its dialog opens. */
  focused?: boolean;
}

export function LimitInputs({
  draft,
  isQuota,
  inherited,
  focused,
  path = '',
}: LimitInputsProps): ReactNode {
  const input = (label: string, name: keyof TypedLimit, hint: string): ReactNode => (
    <Field label={label} name={path + name} hint={!path && hint} className="flex-1">
      <Input
        inputMode={name === 'per' ? 'text' : 'numeric'}
        placeholder={typeof inherited === 'string' ? inherited : typedLimit(inherited ?? {})[name]}
        data-autofocus={(focused && name === 'capacity') || undefined}
        {...draft.text(name)}
      />
    </Field>
  );
  return (
    <div className="flex min-w-0 flex-3 gap-3">
      {input('Capacity', 'capacity', isQuota ? 'Tokens in each period' : 'The largest burst')}
      {!isQuota && input('Refill', 'refill', 'Tokens added')}
      {!isQuota && input('Per', 'per', '1s, 10m, 1h…')}
    </div>
  );
}
