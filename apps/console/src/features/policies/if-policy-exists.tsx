import { SearchX } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { hasStatus } from '../../data/api';
import { LinkButton } from '../../ui/button';
import { Page } from '../../ui/page';
import { EmptyState } from '../../ui/states';
import { usePolicy } from './use-policy';

/** For a page about the policy that the address names. It does not wait to start its own reads. */
export function IfPolicyExists({
  name,
  children,
}: {
  name: string;
  children: ReactNode;
}): ReactNode {
  const { error, isPending } = usePolicy(name);
  // While a query with no data is read again, it forgets its error.
  const [missing, setMissing] = useState(false);
  if (!isPending && missing !== hasStatus(error, 404)) setMissing(!missing);
  if (name !== '' && !missing) return children;
  return (
    <Page title="No such policy">
      <EmptyState
        icon={SearchX}
        title={`There is no policy named “${name}”`}
        action={
          <>
            <LinkButton href="/policies/">All policies</LinkButton>
            <LinkButton href="/audit/">History</LinkButton>
          </>
        }
      >
        If it was deleted, the history says by whom, and can bring it back.
      </EmptyState>
    </Page>
  );
}
