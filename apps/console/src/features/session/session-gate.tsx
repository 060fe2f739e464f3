import type { User } from '@spillway/contracts';
import { useEffect, useState, type ReactNode } from 'react';
import { isOutage } from '../../data/api';
import { LiveProvider } from '../../data/live';
import { UserContext, useSessionQuery } from '../../data/session';
import { Dialog } from '../../ui/dialog';
import { ErrorState, Loading } from '../../ui/states';
import { Doorway } from './doorway';
import { NotAnswering } from './not-answering';
import { SignedOut, WaysIn } from './ways-in';

/** Asks for a sign-in at the address that was opened. If it expires, the page stays as it was typed. */
export function SessionGate({ children }: { children: ReactNode }): ReactNode {
  const { data: session, error, isFetched, refetch } = useSessionQuery();
  const [user, setUser] = useState<User>();
  const isAnotherUser = user && session?.user && session.user.id !== user.id;
  if (session?.user && session.user !== user && !isAnotherUser) setUser(session.user);
  // Replies that were cached for one user are not for the next to see.
  useEffect(() => void (isAnotherUser && window.location.reload()), [isAnotherUser]);
  // Single sign-on ends in another tab. Only this one's coming back into view tells of it.
  const hasEnded = user !== undefined && session?.user === null;
  useEffect(() => {
    if (!hasEnded) return;
    const askAgain = (): void => void refetch();
    window.addEventListener('focus', askAgain);
    return () => window.removeEventListener('focus', askAgain);
  }, [hasEnded, refetch]);

  if (!session && error && !isOutage(error)) {
    return (
      <Doorway title="Something went wrong">
        <ErrorState error={error} retry={refetch} />
      </Doorway>
    );
  }
  // The error is gone during each new attempt, which must not make the page flicker.
  if (!session && isFetched) return <NotAnswering />;
  if (!session || isAnotherUser) return <Loading />;
  if (!user) return <SignedOut session={session} />;
  return (
    <UserContext value={user}>
      <LiveProvider signedIn={session.user !== null}>{children}</LiveProvider>
      {!session.user && (
        <Dialog
          title="Sign in again"
          description="Your session has ended. What you were typing is still here."
        >
          <WaysIn session={session} email={user.email} />
        </Dialog>
      )}
    </UserContext>
  );
}
