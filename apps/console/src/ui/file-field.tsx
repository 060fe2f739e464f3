import { useRef, useState, type ReactNode } from 'react';
import { Field, FieldErrors, Input } from './fields';

export interface ChosenFile {
  /** Differs for each choice, also of the same file. */
  id: number;
  name: string;
  bytes: Uint8Array<ArrayBuffer>;
}

interface FileFieldProps {
  label: string;
  hint: string;
  accept: string;
  maxBytes: number;
  onChange(file: ChosenFile | undefined): void;
}

/** Reads the file as it is chosen, so that what is sent is what was previewed. */
export function FileField({ accept, maxBytes, onChange, ...field }: FileFieldProps): ReactNode {
  const [fault, setFault] = useState<string>();
  const latestId = useRef(0);

  async function choose(file: File | undefined): Promise<void> {
    const id = ++latestId.current;
    setFault(undefined);
    onChange(undefined);
    if (!file) return;
    if (file.size > maxBytes) return setFault(`is larger than ${maxBytes / 2 ** 20} MiB`);
    const bytes = new Uint8Array(await file.arrayBuffer());
    if (id === latestId.current) onChange({ id, name: file.name, bytes });
  }

  return (
    <FieldErrors value={new Map(fault ? [['file', fault]] : [])}>
      <Field name="file" {...field}>
        <Input
          type="file"
          accept={accept}
          className="py-1.25 text-muted file:mr-3 file:font-medium file:text-accent"
          // Cleared, so that choosing the same file again after fixing it counts as a change.
          onClick={({ currentTarget }) => {
            currentTarget.value = '';
            void choose(undefined);
          }}
          onChange={({ target }) =>
            choose(target.files?.[0]).catch((error: Error) =>
              setFault(`cannot be read: ${error.message}`),
            )
          }
        />
      </Field>
    </FieldErrors>
  );
}
