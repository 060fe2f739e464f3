import type { ChangeReply } from '@spillway/contracts';
import { useQueryClient, type UseMutationResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { useChange } from '../changes/use-change';
import { NAME_QUERY } from './customer-names';

/** A change to customers, after which their names are read again wherever keys show. */
export function useCustomerChange(
  run: () => Promise<ChangeReply>,
  title: ReactNode,
  onDone: () => void,
): UseMutationResult<ChangeReply, Error, void> {
  const client = useQueryClient();
  return useChange(run, {
    title,
    onDone() {
      void client.invalidateQueries({ queryKey: [NAME_QUERY] });
      onDone();
    },
  });
}
