import { useState, type ReactNode } from 'react';
import { useRange } from '../../data/range';
import { Button } from '../../ui/button';
import { FormDialog } from '../../ui/dialog';
import { Field, Input } from '../../ui/fields';
import { useDraft } from '../../ui/form';
import { daysBack, instantsOf, typedRangeOf, type Instants } from './typed-range';

const DAYS: [label: string, first: number, last: number][] = [
  ['Today', 0, 0],
  ['Yesterday', 1, 1],
  ['The 7 days before today', 7, 1],
];

export function RangeDialog({ onClose }: { onClose(): void }): ReactNode {
  const { fixed, spanMs, select } = useRange();
  const [nowMs] = useState(Date.now);
  const draft = useDraft(typedRangeOf(fixed ?? { fromMs: nowMs - spanMs, toMs: nowMs }));
  const [error, setError] = useState<Error | null>(null);
  const show = ({ fromMs, toMs }: Instants): void => {
    onClose();
    select(fromMs, toMs);
  };
  const showTyped = (): void => {
    const range = instantsOf(draft.values, Date.now());
    if ('fromMs' in range) show(range);
    else setError(Object.assign(new Error(range.message), { fields: [range] }));
  };
  return (
    <FormDialog
      title="Choose dates"
      description={`Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}. Leave them empty for whole days.`}
      submitLabel="Show"
      action={{ mutate: showTyped, isPending: false, error }}
      onClose={onClose}
    >
      <div className="flex flex-wrap gap-2">
        {DAYS.map(([label, first, last]) => (
          <Button key={label} size="sm" onClick={() => show(daysBack(first, last, nowMs))}>
            {label}
          </Button>
        ))}
      </div>
      <div className="grid grid-cols-2 gap-3">
        <Field label="Start date" name="fromDate">
          <Input type="date" {...draft.text('fromDate')} />
        </Field>
        <Field label="Start time" name="fromTime">
          <Input type="time" {...draft.text('fromTime')} />
        </Field>
        <Field label="End date" name="toDate">
          <Input type="date" {...draft.text('toDate')} />
        </Field>
        <Field label="End time" name="toTime">
          <Input type="time" {...draft.text('toTime')} />
        </Field>
      </div>
    </FormDialog>
  );
}
