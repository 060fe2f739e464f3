import type { Policy } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { Badge } from '../../ui/badge';

/** Only what departs from the usual: enforced, fleet-wide, rejecting. */
export function PolicyBadges({ policy }: { policy: Policy }): ReactNode {
  return (
    <>
      {policy.mode !== 'enforce' && <Badge tone="warn">{policy.mode}</Badge>}
      {policy.scope === 'instance' && <Badge>per instance</Badge>}
      {policy.whenEmpty === 'wait' && <Badge>waits</Badge>}
      {policy.perCustomer && <Badge>per customer</Badge>}
      {policy.secretKeys && <Badge>secret keys</Badge>}
    </>
  );
}
