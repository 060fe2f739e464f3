import { OIDC_PATH, type Session } from '@spillway/contracts';
import { LogIn } from 'lucide-react';
import type { ReactNode } from 'react';
import { withParams } from '../../data/api';
import { LinkButton } from '../../ui/button';
import { Notice } from '../../ui/notice';
import { Doorway } from './doorway';
import { SignInForm } from './sign-in-form';

interface WaysInProps {
  session: Session;
  /** Of the user whose session has ended over a page that must stay as it is. */
  email?: string;
}

export function WaysIn({ session, email }: WaysInProps): ReactNode {
  const { passwords, singleSignOn } = session.signIn;
  return (
    <>
      {singleSignOn && (
        <LinkButton
          variant="primary"
          icon={LogIn}
          href={withParams(OIDC_PATH, { returnTo: location.pathname + location.search })}
          target={email ? '_blank' : '_self'}
        >
          Use single sign-on{email && ', in a new tab'}
        </LinkButton>
      )}
      {singleSignOn && passwords && (
        <p className="flex items-center gap-3 text-xs text-muted before:flex-1 before:border-t before:border-line after:flex-1 after:border-t after:border-line">
          or with a password
        </p>
      )}
      {passwords && <SignInForm email={email} isSecondChoice={singleSignOn} />}
      {!singleSignOn && !passwords && (
        <Notice>Passwords are turned off on this server. Ask an admin for a sign-in link.</Notice>
      )}
    </>
  );
}

export function SignedOut({ session }: { session: Session }): ReactNode {
  const { needsSetup, signIn, signInProblem } = session;
  return (
    <Doorway title="Sign in">
      {signInProblem && <Notice tone="danger">{signInProblem}.</Notice>}
      {/* The form stays, since the admin token can invite people before there is an admin. */}
      {needsSetup && !signIn.singleSignOn && (
        <Notice tone="accent" title="There is no admin yet">
          When the server started, it printed a link that creates the first one. Open that link. If
          it is lost, restart the server and it prints a new one.
        </Notice>
      )}
      <WaysIn session={session} />
      {!needsSetup && signIn.passwords && (
        <p className="text-xs text-muted">
          Lost your password? An admin can give you a reset link.
        </p>
      )}
    </Doorway>
  );
}
