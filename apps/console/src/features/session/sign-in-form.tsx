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

interface SignInFormProps {
  email?: string;
  /** Single sign-on is offered above it. */
  isSecondChoice: boolean;
}

export function SignInForm({ email = '', isSecondChoice }: SignInFormProps): ReactNode {
  const draft = useDraft({ email, password: '' });
  const signIn = useSignIn('/session', () => signInSchema.parse(draft.values));
  return (
    <Form onSubmit={signIn.mutate} error={signIn.error}>
      <Field label="E-mail" name="email">
        <Input
          type="email"
          autoComplete="username"
          autoFocus={!email && !isSecondChoice}
          {...draft.text('email')}
        />
      </Field>
      <Field label="Password" name="password">
        <Input
          type="password"
          autoComplete="current-password"
          autoFocus={Boolean(email) && !isSecondChoice}
          {...draft.text('password')}
        />
      </Field>
      <Button
        type="submit"
        variant={isSecondChoice ? 'secondary' : 'primary'}
        busy={signIn.isPending}
      >
        Sign in
      </Button>
    </Form>
  );
}
