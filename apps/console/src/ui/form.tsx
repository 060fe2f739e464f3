import type { FieldError } from '@spillway/contracts';
import { useEffect, useRef, useState, type ReactNode } from 'react';
import { ZodError } from 'zod';
import { describeFault, withLabels } from './field-names';
import { FieldErrors } from './fields';
import { Notice } from './notice';

/** The fields that a schema or the server refused. */
export function fieldErrorsOf(error: Error | null | undefined): FieldError[] {
  if (error instanceof ZodError) {
    return error.issues.map((issue) => ({
      field: issue.path.join('.'),
      message: (issue.code === 'invalid_key' ? issue.issues[0]! : issue).message,
    }));
  }
  return (error as { fields?: FieldError[] } | null | undefined)?.fields ?? [];
}

interface FormProps {
  onSubmit(): void;
  /** From the last attempt: a ZodError, the API's error, or any other. */
  error?: Error | null;
  children: ReactNode;
}

/** The name of the control for a field, or for the list that it is in: `policies` for `policies.2`. */
function controlFor(form: HTMLFormElement, field: string): string | undefined {
  return [field, field.replace(/(\.\d+)+$/, '')].find((name) => form.elements.namedItem(name));
}

function placeFaults(form: HTMLFormElement, error: Error | null | undefined): Faults {
  const faults = fieldErrorsOf(error);
  const placed = new Map<string, string>();
  const unplaced = new Set(error && faults.length === 0 ? [withLabels(error.message)] : []);
  for (const fault of faults) {
    const name = controlFor(form, fault.field);
    if (name) placed.set(name, fault.message);
    else unplaced.add(`${fault.line ? `Line ${fault.line}: ` : ''}${describeFault(fault)}`);
  }
  return { placed, unplaced: [...unplaced] };
}

/** The browser gives a date with no time as an empty value, which would pass for none at all. */
function unfinishedIn(form: HTMLFormElement): Map<string, string> {
  const inputs = [...form.querySelectorAll<HTMLInputElement>('input[type=datetime-local]')];
  return new Map(
    inputs
      .filter(({ validity }) => validity.badInput)
      .map(({ name }) => [name, 'needs both a date and a time']),
  );
}

interface Faults {
  placed: Map<string, string>;
  unplaced: string[];
}

/** Shows each refused field at its `Field`, and whatever has no field on the page above them all. */
export function Form({ onSubmit, error, children }: FormProps): ReactNode {
  const form = useRef<HTMLFormElement>(null);
  const [{ placed, unplaced }, setFaults] = useState<Faults>({ placed: new Map(), unplaced: [] });
  useEffect(() => setFaults(placeFaults(form.current!, error)), [error]);
  useEffect(() => {
    const refused = form.current!.querySelector<HTMLElement>('[aria-invalid=true]');
    refused?.closest('details')?.setAttribute('open', '');
    refused?.focus();
  }, [placed]);

  return (
    <form
      ref={form}
      noValidate
      className="flex flex-col gap-4"
      // A key that is held down would go on to submit the review that it opened.
      onKeyDown={(event) => event.repeat && event.key === 'Enter' && event.preventDefault()}
      onSubmit={(event) => {
        event.preventDefault();
        // React bubbles through portals, so a dialog's form would also submit the page's.
        event.stopPropagation();
        const unfinished = unfinishedIn(event.currentTarget);
        if (unfinished.size > 0) setFaults({ placed: unfinished, unplaced: [] });
        else onSubmit();
      }}
    >
      {unplaced.length > 0 && (
        <div ref={bringIntoView}>
          <Notice tone="danger">
            {unplaced.map((message, index) => (
              <p key={index}>{message}</p>
            ))}
          </Notice>
        </div>
      )}
      <FieldErrors value={placed}>{children}</FieldErrors>
    </form>
  );
}

function bringIntoView(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: 'nearest' });
}

type TextFields<Values> = {
  [Name in keyof Values]: Values[Name] extends string ? Name : never;
}[keyof Values];

export interface Draft<Values> {
  values: Values;
  set(change: Partial<Values>): void;
  /** Props for an `Input`. */
  text(name: TextFields<Values>): {
    value: string;
    onChange(event: { target: { value: string } }): void;
  };
  /** Props for a `Select` or `Segmented`. */
  choice<Name extends keyof Values>(
    name: Name,
  ): { value: Values[Name]; onChange(value: Values[Name]): void };
}

export function draftOf<Values>(values: Values, set: Draft<Values>['set']): Draft<Values> {
  const setOne = (name: keyof Values, value: unknown): void =>
    set({ [name]: value } as Partial<Values>);
  return {
    values,
    set,
    text: (name) => ({
      value: values[name] as string,
      onChange: (event) => setOne(name, event.target.value),
    }),
    choice: (name) => ({ value: values[name], onChange: (value) => setOne(name, value) }),
  };
}

/** What has been typed into a form. Nothing that arrives from the server replaces it. */
export function useDraft<Values extends object>(initial: Values): Draft<Values> {
  const [values, setValues] = useState(initial);
  return draftOf(values, (change) => setValues((current) => ({ ...current, ...change })));
}

/**
 * A typed whole number: undefined if blank, and otherwise NaN, which every schema refuses. "1.000"
 * is refused too, since it is one to some people and a thousand to others.
 */
export function typedNumber(text: string): number | undefined {
  const typed = text.trim();
  if (typed === '') return undefined;
  return /^(\d+|[1-9]\d{0,2}([, _]\d{3})+)$/.test(typed) ? Number(typed.replace(/\D/g, '')) : NaN;
}

/** The same, but a fraction is allowed, after a point or a comma. "1,500" is still whole. */
export function typedDecimal(text: string): number | undefined {
  const whole = typedNumber(text);
  const isFraction = /^(?![1-9]\d{0,2}\.\d{3}$)\d*[.,]\d+$/.test(text.trim());
  return Number.isNaN(whole) && isFraction ? Number(text.replace(',', '.')) : whole;
}
