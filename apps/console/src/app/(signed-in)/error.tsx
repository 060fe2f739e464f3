'use client';

import type { ReactNode } from 'react';
import { ErrorState } from '../../ui/states';

/** A page whose script failed to load, as during an upgrade, is fixed only by loading it afresh. */
export default function PageError({ error }: { error: Error }): ReactNode {
  return <ErrorState error={error} retry={() => window.location.reload()} />;
}
