import { Plus, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { Button } from '../../ui/button';
import { Field, Input } from '../../ui/fields';
import { draftOf, type Draft } from '../../ui/form';

interface NamedRowsProps<Row> {
  noun: 'plan' | 'cost' | 'entry';
  rows: Row[];
  blank: Row;
  onChange(rows: Row[]): void;
  /** The row's other fields. */
  children(row: Draft<Row>): ReactNode;
}

/** A policy's plans, costs or Envoy entries: a list to add to, edit and remove from. */
export function NamedRows<Row extends { name: string }>({
  noun,
  rows,
  blank,
  onChange,
  children,
}: NamedRowsProps<Row>): ReactNode {
  return (
    <div className="flex flex-col items-start gap-3">
      {rows.map((row, index) => {
        const draft = draftOf(row, (change) => onChange(rows.with(index, { ...row, ...change })));
        return (
          <div
            key={index}
            role="group"
            aria-label={`${noun} ${row.name || index + 1}`}
            className="flex w-full flex-wrap items-start gap-2 sm:gap-3"
          >
            <Field
              label="Name"
              name={`${noun}s.${row.name}.name`}
              className="flex-1 max-sm:basis-full"
            >
              <Input
                autoFocus={row === blank}
                value={row.name}
                onChange={({ target }) => draft.set({ name: target.value } as Partial<Row>)}
              />
            </Field>
            {children(draft)}
            <Button
              variant="ghost"
              icon={X}
              aria-label={`Remove ${noun} ${row.name}`}
              className="mt-5"
              onClick={() => onChange(rows.toSpliced(index, 1))}
            />
          </div>
        );
      })}
      <Button size="sm" icon={Plus} onClick={() => onChange([...rows, blank])}>
        Add {noun}
      </Button>
    </div>
  );
}
