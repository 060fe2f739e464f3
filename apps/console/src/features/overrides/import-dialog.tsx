import { OVERRIDE_COLUMNS, type Policy } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { policyPath } from '../../data/routes';
import { CsvImportDialog } from '../changes/csv-import-dialog';

export function ImportDialog({ policy, onClose }: { policy: Policy; onClose(): void }): ReactNode {
  return (
    <CsvImportDialog
      things="overrides"
      path={policyPath(policy.name, '/overrides/import')}
      policy={policy.name}
      hint={`Columns: ${OVERRIDE_COLUMNS.join(', ')}. Only key is required; a number left out is the policy’s.`}
      example={exampleFor(policy)}
      pruneLabel="Remove the permanent overrides that the file does not hold"
      onClose={onClose}
    />
  );
}

function exampleFor({ capacity, plans }: Policy): string {
  const [plan] = Object.keys(plans);
  return plan === undefined
    ? `key,capacity,note\nacme,${capacity * 2},Agreed by phone`
    : `key,plan,capacity,note\nacme,${plan},,\nglobex,,${capacity * 2},Agreed by phone`;
}
