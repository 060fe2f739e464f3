import type { ReactNode } from 'react';
import { Loading } from '../../ui/states';
import { Doorway } from './doorway';

export function NotAnswering(): ReactNode {
  return (
    <Doorway
      title="Spillway is not answering"
      description="The server or its database cannot be reached. This page goes on as soon as it is back."
    >
      <Loading />
    </Doorway>
  );
}
