import { CUSTOMER_COLUMNS } from '@spillway/contracts';
import { useQueryClient } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { CsvImportDialog } from '../changes/csv-import-dialog';
import { NAME_QUERY } from './customer-names';
import { usePlans } from './use-plans';

export function ImportCustomersDialog({ onClose }: { onClose(): void }): ReactNode {
  const client = useQueryClient();
  const plan = usePlans().data?.plans[0]?.name ?? '';
  return (
    <CsvImportDialog
      things="customers"
      path="/customers/import"
      hint={`Columns: ${CUSTOMER_COLUMNS.join(', ')}. Only id is required.`}
      example={`id,name,plan,billingAnchor\ncus_1042,Acme Corp,${plan},2030-01-17`}
      pruneLabel="Delete the customers that the file does not hold"
      onDone={() => void client.invalidateQueries({ queryKey: [NAME_QUERY] })}
      onClose={onClose}
    />
  );
}
