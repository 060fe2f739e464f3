import clsx from 'clsx';
import { Search } from 'lucide-react';
import { RadioGroup } from 'radix-ui';
import { createContext, use, useEffect, useEffectEvent, useId, useState } from 'react';
import type { ComponentProps, ReactNode } from 'react';
import { withLabels } from './field-names';

/** Messages by field name, which `Form` provides and each `Field` picks its own from. */
export const FieldErrors = createContext<ReadonlyMap<string, string>>(new Map());

const ControlProps = createContext<{
  id?: string;
  name?: string;
  'aria-labelledby'?: string;
  'aria-describedby'?: string;
  'aria-invalid'?: boolean;
}>({});

interface FieldProps {
  label: string;
  /** The field's dotted path in the request, by which its error is found. */
  name?: string;
  hint?: ReactNode;
  className?: string;
  children: ReactNode;
}

/** Labels the one control inside it, and shows its hint or error. */
export function Field({ label, name, hint, ...props }: FieldProps): ReactNode {
  const id = useId();
  const error = use(FieldErrors).get(name ?? '');
  const control = {
    id,
    name,
    'aria-labelledby': `${id}-label`,
    'aria-describedby': error || hint ? `${id}-note` : undefined,
    'aria-invalid': error !== undefined,
  };
  return (
    <div className={clsx('flex min-w-0 flex-col gap-1', props.className)}>
      <label id={`${id}-label`} htmlFor={id} className="text-xs font-medium">
        {label}
      </label>
      <ControlProps value={control}>{props.children}</ControlProps>
      {(error || hint) && (
        <p id={`${id}-note`} className={clsx('text-xs', error ? 'text-danger' : 'text-muted')}>
          {error ? `${label} ${withLabels(error)}` : hint}
        </p>
      )}
    </div>
  );
}

const CONTROL =
  'min-w-0 rounded-md border border-line-strong bg-surface px-2.5 placeholder:text-muted focus-visible:-outline-offset-1 disabled:bg-sunken disabled:text-muted aria-invalid:border-danger';

export function Input({ className, ...props }: ComponentProps<'input'>): ReactNode {
  return (
    <input
      autoComplete="off"
      spellCheck={false}
      autoCapitalize="off"
      className={clsx(CONTROL, 'h-8', className)}
      {...use(ControlProps)}
      {...props}
    />
  );
}

export interface Option<Value extends string = string> {
  value: Value;
  label: string;
}

/** `{ enforce: 'Enforce' }` as the options of a choice. */
export const optionsOf = <Value extends string>(labels: Record<Value, string>): Option<Value>[] =>
  (Object.entries(labels) as [Value, string][]).map(([value, label]) => ({ value, label }));

interface ChoiceProps<Value extends string> {
  value: Value;
  onChange(value: Value): void;
  options: readonly Option<Value>[];
  /** Needed outside a `Field`. */
  'aria-label'?: string;
  disabled?: boolean;
}

export function Select<Value extends string>({
  options,
  onChange,
  ...props
}: ChoiceProps<Value>): ReactNode {
  // Outside a `Field` it is a filter, which must not be as wide as the longest name in it.
  const width = props['aria-label'] ? 'max-w-44' : 'max-w-full';
  return (
    <select
      className={clsx(CONTROL, 'chevron h-8 truncate', width)}
      onChange={(event) => onChange(event.target.value as Value)}
      {...use(ControlProps)}
      {...props}
    >
      {options.map(({ value, label }) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

/** A choice among a few, all in view. */
export function Segmented<Value extends string>({
  options,
  onChange,
  ...props
}: ChoiceProps<Value>): ReactNode {
  return (
    <RadioGroup.Root
      className="flex h-8 w-fit max-w-full rounded-md bg-sunken p-0.5 ring ring-line ring-inset"
      onValueChange={(value) => onChange(value as Value)}
      {...use(ControlProps)}
      {...props}
    >
      {options.map(({ value, label }) => (
        <RadioGroup.Item
          key={value}
          value={value}
          className="rounded border border-transparent px-1.5 sm:px-2.5 text-xs font-medium whitespace-nowrap text-muted hover:text-ink aria-checked:border-line-strong aria-checked:bg-surface aria-checked:text-ink"
        >
          {label}
        </RadioGroup.Item>
      ))}
    </RadioGroup.Root>
  );
}

export function Checkbox({ children, ...props }: ComponentProps<'input'>): ReactNode {
  return (
    <label className="flex w-fit items-center gap-2">
      <input type="checkbox" className="size-3.5 shrink-0 accent-accent" {...props} />
      {children}
    </label>
  );
}

/** `value`, once it has stopped changing. */
export function useSettled<Value>(value: Value, delayMs = 200): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), delayMs);
    return () => clearTimeout(timer);
  }, [value, delayMs]);
  return settled;
}

interface SearchInputProps {
  label: string;
  value: string;
  /** Called when typing pauses. */
  onChange(value: string): void;
}

export function SearchInput({ label, value, onChange }: SearchInputProps): ReactNode {
  // While it has the focus, what is typed wins over a `value` that is still catching up.
  const [typed, setTyped] = useState<string>();
  const settled = useSettled(typed);
  const report = useEffectEvent(onChange);
  useEffect(() => {
    if (settled !== undefined) report(settled);
  }, [settled]);
  return (
    <div className="relative">
      <Search aria-hidden className="absolute top-2.25 left-2.5 size-3.5 text-muted" />
      <Input
        type="search"
        aria-label={label}
        placeholder={label}
        className="w-40 pl-8 text-ellipsis sm:w-52"
        value={typed ?? value}
        onChange={(event) => setTyped(event.target.value)}
        onBlur={() => {
          if (typed !== undefined && typed !== value) onChange(typed);
          setTyped(undefined);
        }}
      />
    </div>
  );
}
