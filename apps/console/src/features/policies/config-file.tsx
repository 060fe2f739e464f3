import { MAX_CONFIG_BYTES, type ChangeDiff, type ConfigExport } from '@spillway/contracts';
import type * as ConfigFile from '@spillway/contracts/config-file';
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { api, apiUrl } from '../../data/api';
import { FormDialog } from '../../ui/dialog';
import { Checkbox } from '../../ui/fields';
import { FileField, type ChosenFile } from '../../ui/file-field';
import { fieldErrorsOf, useDraft } from '../../ui/form';
import { formatList } from '../../ui/format';
import { Notice } from '../../ui/notice';
import { Loading } from '../../ui/states';
import { useToast } from '../../ui/toasts';
import { ChangePreview, SaveRefused } from '../changes/change-preview';
import { ReasonField, useChange } from '../changes/use-change';
import { usePreview } from '../changes/use-preview';

/** The parser is large, and seldom needed. */
const loadYaml = (): Promise<typeof ConfigFile> => import('@spillway/contracts/config-file');

export function useExportConfig(): () => void {
  const toast = useToast();
  return useMutation({
    mutationFn: async () => {
      const { toYaml } = await loadYaml();
      const { config, overridesLeftOut } = await api.get<ConfigExport>('/config');
      const yaml = toYaml(config, location.origin + apiUrl('/config/schema'));
      const link = document.createElement('a');
      link.download = 'spillway.yaml';
      link.href = URL.createObjectURL(new Blob([yaml], { type: 'application/yaml' }));
      link.click();
      URL.revokeObjectURL(link.href);
      return overridesLeftOut;
    },
    onSuccess: (leftOut) => {
      if (leftOut.length === 0) return;
      toast({
        title: 'Some overrides are not in the file',
        detail: `There are too many in ${formatList(leftOut)}. Export those as CSV, from the policy’s page.`,
      });
    },
    onError: (error) => toast({ title: 'The export failed', detail: error.message }),
  }).mutate;
}

export function ApplyConfigDialog({ onClose }: { onClose(): void }): ReactNode {
  const draft = useDraft({ prune: false, reason: '' });
  const { prune, reason } = draft.values;
  const read = useMutation({
    mutationFn: async ({ name, bytes }: ChosenFile) =>
      new (await loadYaml()).ConfigDocument(name, bytes),
  });
  const { preview, ready, commit } = usePreview<ChangeDiff>(
    '/config/apply',
    read.isSuccess ? { body: read.data.value, params: { prune } } : undefined,
    read.submittedAt,
  );
  const apply = useChange(() => commit(reason), { title: 'File applied', onDone: onClose });
  const error = read.error ?? preview.error;
  const diff = preview.isSuccess ? preview.data : undefined;

  return (
    <FormDialog
      wide
      title="Apply a file"
      description="You see what would change first. All of it is applied, or none."
      submitLabel="Apply"
      danger={prune}
      action={apply}
      disabled={!ready}
      onClose={onClose}
    >
      <FileField
        label="YAML or JSON file"
        hint="As “Export as YAML” and spillway export write it."
        accept=".yaml,.yml,.json"
        maxBytes={MAX_CONFIG_BYTES}
        onChange={(file) => (file ? read.mutate(file) : read.reset())}
      />
      <Checkbox checked={prune} onChange={({ target }) => draft.set({ prune: target.checked })}>
        Delete what the file’s lists do not hold
      </Checkbox>
      {preview.isLoading && <Loading />}
      {error && <SaveRefused error={error} faults={read.data?.withLines(fieldErrorsOf(error))} />}
      {diff?.drift?.length ? (
        <Notice tone="warn">
          This undoes live changes to {formatList(diff.drift.map(({ name }) => name))}.
        </Notice>
      ) : null}
      {diff && <ChangePreview diff={diff} />}
      {diff && diff.kept.length > 0 && (
        <Notice>
          Not in the file, and kept:{' '}
          {formatList(diff.kept.map(({ section, name }) => `${name} (${section})`))}.
        </Notice>
      )}
      {diff && <ReasonField {...draft.text('reason')} />}
    </FormDialog>
  );
}
