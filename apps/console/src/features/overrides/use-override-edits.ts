import type { BulkEdit, OverridesDiff } from '@spillway/contracts';
import { ApiError } from '../../data/api';
import { policyPath } from '../../data/routes';
import { useLivePreview, type Previewed } from '../changes/use-preview';

/** Previews edits of a policy's overrides as they are typed. Each fault is under its form field's name. */
export function useOverrideEdits(
  policy: string,
  body: BulkEdit | undefined,
): Previewed<OverridesDiff> {
  const previewed = useLivePreview<OverridesDiff>(policyPath(policy, '/overrides/bulk'), body);
  const { error } = previewed.preview;
  if (!(error instanceof ApiError)) return previewed;
  const fields = error.fields.map((fault) => ({
    ...fault,
    field: fault.field.replace(/^edit\.\d+\./, ''),
  }));
  const preview = {
    ...previewed.preview,
    error: new ApiError(error.status, error.message, fields),
  };
  return { ...previewed, preview: preview as typeof previewed.preview };
}
