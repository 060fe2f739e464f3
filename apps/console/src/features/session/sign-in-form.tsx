import { signInSchema, type Session } from '@spillway/contracts';
import {
  useQueryClient,
  type UseMutationOptions,
  type UseMutationResult,
} from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { useSingleMutation } from '../../data/queries';
import { SESSION_KEY } from '../../data/query-client';
import { Button } from '../../ui/button';
import { Field, Input } from '../../ui/fields';
import { Form, useDraft } from '../../ui/form';
import { Notice } from '../../ui/notice';
import { Doorway } from './doorway';

/** Any of the calls that answer with a session. */
export function useSignIn(
  path: string,
  body: () => unknown,
  onDone?: () => void,
  retrying?: Pick<UseMutationOptions, 'retry' | 'retryDelay'>,
): UseMutationResult<Session, Error, void> {
  const client = useQueryClient();
  return useSingleMutation({
    ...retrying,
    mutationFn: async () => api.post<Session>(path, { body: body() }),
    onSuccess: async (session) => {
      await client.cancelQueries({ queryKey: SESSION_KEY });
      client.setQueryData(SESSION_KEY, session);
      onDone?.();
    },
  });
}

export function SignInForm({ email = '' }: { email?: string }): ReactNode {
  const draft = useDraft({ email, password: '' });
  const signIn = useSignIn('/session', () => signInSchema.parse(draft.values));
  return (
    <Form onSubmit={signIn.mutate} error={signIn.error}>
      <Field label="E-mail" name="email">
        <Input type="email" autoComplete="username" autoFocus={!email} {...draft.text('email')} />
      </Field>
      <Field label="Password" name="password">
        <Input
          type="password"
          autoComplete="current-password"
          autoFocus={Boolean(email)}
          {...draft.text('password')}
        />
      </Field>
      <Button type="submit" variant="primary" busy={signIn.isPending}>
        Sign in
      </Button>
    </Form>
  );
}

export function SignedOut({ session }: { session: Session }): ReactNode {
  return (
    <Doorway title="Sign in">
      {/* The form stays, since the admin token can invite people before there is an admin. */}
      {session.needsSetup && (
        <Notice tone="accent" title="There is no admin yet">
          When the server started, it printed a link that creates the first one. Open that link. If
          it is lost, restart the server and it prints a new one.
        </Notice>
      )}
      <SignInForm />
      {!session.needsSetup && (
        <p className="text-xs text-muted">
          Lost your password? An admin can give you a reset link.
        </p>
      )}
    </Doorway>
  );
}
