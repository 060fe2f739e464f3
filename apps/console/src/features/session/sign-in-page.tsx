'use client';

import { useRouter } from 'next/navigation';
import { useEffect, useEffectEvent, type ReactNode } from 'react';
import { isOutage } from '../../data/api';
import { OUTAGE_RETRY_MS } from '../../data/query-client';
import { Loading } from '../../ui/states';
import { useLinkToken } from './link-token';
import { NotAnswering } from './not-answering';
import { useSignIn } from './sign-in-form';
import { UnusableLink } from './unusable-link';

/** Uses a sign-in link. Without one it leads to the overview, which asks for a password if need be. */
export function SignInPage(): ReactNode {
  const token = useLinkToken();
  const router = useRouter();
  const { mutate, error, failureCount } = useSignIn(
    '/session/link',
    () => ({ token }),
    () => router.replace('/'),
    { retry: (_, failure) => isOutage(failure), retryDelay: OUTAGE_RETRY_MS },
  );
  const signIn = useEffectEvent(mutate);
  useEffect(() => {
    if (token) signIn();
    else if (token === '') router.replace('/');
  }, [token, router]);
  if (error) return <UnusableLink reason={error.message} />;
  return failureCount > 0 ? <NotAnswering /> : <Loading />;
}
