import { MAX_IMPORT_BYTES, type CustomersDiff, type OverridesDiff } from '@spillway/contracts';
import { useState, type ReactNode } from 'react';
import { CodeBlock } from '../../ui/code';
import { FormDialog } from '../../ui/dialog';
import { Stat, Stats } from '../../ui/facts';
import { labelOf } from '../../ui/field-names';
import { Checkbox, Field, Input, Select, useSettled } from '../../ui/fields';
import { FileField } from '../../ui/file-field';
import { fieldErrorsOf, useDraft, type Draft } from '../../ui/form';
import { formatCount } from '../../ui/format';
import { Loading } from '../../ui/states';
import { FaultList, SaveRefused } from './change-preview';
import { LimitEffects } from './limit-effects';
import { describeCounts, OverrideChanges } from './override-changes';
import { ReasonField, useChange } from './use-change';
import { usePreview } from './use-preview';

const DEFAULT_OPTIONS = {
  prune: false,
  ignoreUnknownColumns: false,
  dateOrder: '',
  decimal: '',
  timeZone: '',
  encoding: '',
};

interface CsvImportDialogProps {
  things: 'overrides' | 'customers';
  path: string;
  /** Whose rollout to follow. */
  policy?: string;
  hint: string;
  example: string;
  pruneLabel: string;
  onDone?(): void;
  onClose(): void;
}

export function CsvImportDialog({
  things,
  path,
  onClose,
  ...props
}: CsvImportDialogProps): ReactNode {
  const [chosen, setChosen] = useState<{ id: number; csv: Blob }>();
  const options = useDraft(DEFAULT_OPTIONS);
  const draft = useDraft({ reason: '' });
  const params = useSettled(options.values, 300);
  const { preview, ready, commit } = usePreview<OverridesDiff | CustomersDiff>(
    path,
    chosen && { body: chosen.csv, params },
    chosen?.id,
  );
  const diff = preview.isSuccess ? preview.data : undefined;
  const save = useChange(() => commit(draft.values.reason), {
    title: `${labelOf(things)} imported: ${diff && describeCounts(diff)}`,
    policy: props.policy,
    onDone() {
      props.onDone?.();
      onClose();
    },
  });

  return (
    <FormDialog
      wide
      title={`Import ${things}`}
      description="You see what would change first. All rows are imported, or none."
      submitLabel="Import"
      danger={Boolean(diff?.deleted)}
      action={save}
      disabled={!ready || params !== options.values}
      onClose={onClose}
    >
      <FileField
        label="CSV file"
        hint={props.hint}
        accept=".csv,.tsv,.txt"
        maxBytes={MAX_IMPORT_BYTES}
        onChange={(file) =>
          setChosen(file && { id: file.id, csv: new Blob([file.bytes], { type: 'text/csv' }) })
        }
      />
      {!chosen && <CodeBlock label="Example">{props.example}</CodeBlock>}
      <Checkbox
        checked={options.values.prune}
        onChange={({ target }) => options.set({ prune: target.checked })}
      >
        {props.pruneLabel}
      </Checkbox>
      <ReadingOptions options={options} needed={needsOptions(preview.error)} />
      {preview.isLoading && <Loading />}
      {preview.error && <SaveRefused error={preview.error} />}
      {diff && (
        <>
          <Stats>
            <Stat label="Added" value={formatCount(diff.created)} />
            <Stat label="Changed" value={formatCount(diff.updated)} />
            <Stat label="Removed" value={formatCount(diff.deleted)} loud={diff.deleted > 0} />
            <Stat label="Unchanged" value={formatCount(diff.unchanged)} />
            {'ended' in diff && diff.ended > 0 && (
              <Stat label="Already ended" value={formatCount(diff.ended)} />
            )}
          </Stats>
          <FaultList tone="warn" title="Worth a look" faults={diff.change.warnings} />
          <OverrideChanges changes={diff.changes} counts={diff} />
          <LimitEffects change={diff.change} />
          <ReasonField {...draft.text('reason')} />
        </>
      )}
    </FormDialog>
  );
}

const FROM_THE_FILE = { value: '', label: 'As the file shows' };

/** Whether the server's refusal names one of the options, as the way to settle it. */
function needsOptions(error: Error | null): boolean {
  const messages = [error, ...fieldErrorsOf(error)].map((fault) => fault?.message).join();
  return Object.keys(DEFAULT_OPTIONS).some((option) => messages.includes(option));
}

interface ReadingOptionsProps {
  options: Draft<typeof DEFAULT_OPTIONS>;
  needed: boolean;
}

function ReadingOptions({ options, needed }: ReadingOptionsProps): ReactNode {
  // It stays open once the option has been set, and the refusal has gone.
  const [wasNeeded, setWasNeeded] = useState(false);
  if (needed && !wasNeeded) setWasNeeded(true);
  return (
    <details open={wasNeeded}>
      <summary className="w-fit text-muted">How to read the file</summary>
      <div className="my-3 grid grid-cols-2 gap-3 sm:grid-cols-4">
        <Field label="Date order">
          <Select
            {...options.choice('dateOrder')}
            options={[
              FROM_THE_FILE,
              { value: 'dmy', label: 'Day first' },
              { value: 'mdy', label: 'Month first' },
            ]}
          />
        </Field>
        <Field label="Decimal mark">
          <Select
            {...options.choice('decimal')}
            options={[
              FROM_THE_FILE,
              { value: 'point', label: 'Point: 1,000.0' },
              { value: 'comma', label: 'Comma: 1.000,0' },
            ]}
          />
        </Field>
        <Field label="Time zone">
          <Input placeholder="Such as Europe/Berlin" {...options.text('timeZone')} />
        </Field>
        <Field label="Encoding">
          <Input placeholder="utf-8" {...options.text('encoding')} />
        </Field>
      </div>
      <Checkbox
        checked={options.values.ignoreUnknownColumns}
        onChange={({ target }) => options.set({ ignoreUnknownColumns: target.checked })}
      >
        Ignore other columns
      </Checkbox>
    </details>
  );
}
