'use client';

import {
  MIN_PASSWORD_LENGTH,
  acceptInviteSchema,
  setUpSchema,
  type LinkDetails,
} from '@spillway/contracts';
import { useQuery } from '@tanstack/react-query';
import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import { api, isOutage } from '../../data/api';
import { Button } from '../../ui/button';
import { Field, Input } from '../../ui/fields';
import { Form, useDraft } from '../../ui/form';
import { Loading } from '../../ui/states';
import { Doorway } from './doorway';
import { useLinkToken } from './link-token';
import { NotAnswering } from './not-answering';
import { useSignIn } from './sign-in-form';
import { UnusableLink } from './unusable-link';

/** The first admin's link, an invitation or a password reset. The server says which it is. */
export function AccountLinkPage(): ReactNode {
  const token = useLinkToken();
  const link = useQuery({
    queryKey: ['/links/inspect', token],
    queryFn: () => api.post<LinkDetails>('/links/inspect', { body: { token } }),
    enabled: Boolean(token),
  });
  if (token === '') return <UnusableLink reason="Its end is missing. Copy the whole of it." />;
  if (link.data) return <AccountForm token={token!} link={link.data} />;
  if (link.error && !isOutage(link.error)) return <UnusableLink reason={link.error.message} />;
  return link.isFetched ? <NotAnswering /> : <Loading />;
}

interface AccountFormProps {
  token: string;
  link: LinkDetails;
}

function AccountForm({ token, link }: AccountFormProps): ReactNode {
  const { user: invited, setsPassword } = link;
  const router = useRouter();
  const draft = useDraft({ name: invited?.name ?? '', email: invited?.email ?? '', password: '' });
  const { name, email, password } = draft.values;
  const account = { token, password: setsPassword ? password : undefined, name: name || undefined };
  const signIn = useSignIn(
    invited ? '/session/invite' : '/session/setup',
    () => (invited ? acceptInviteSchema.parse(account) : setUpSchema.parse({ ...account, email })),
    () => router.replace('/'),
  );
  return (
    <Doorway
      title={
        invited ? (setsPassword ? 'Choose your password' : 'Sign in') : 'Create the first admin'
      }
      description={
        invited
          ? `You will sign in with the ${invited.role} role.`
          : 'This account can invite the rest of your team.'
      }
    >
      <Form onSubmit={signIn.mutate} error={signIn.error}>
        <Field label="Name" name="name">
          <Input autoComplete="name" autoFocus {...draft.text('name')} />
        </Field>
        <Field label="E-mail" name="email">
          <Input
            type="email"
            autoComplete="username"
            readOnly={!!invited}
            {...draft.text('email')}
          />
        </Field>
        {setsPassword && (
          <Field
            label="Password"
            name="password"
            hint={`At least ${MIN_PASSWORD_LENGTH} characters.`}
          >
            <Input type="password" autoComplete="new-password" {...draft.text('password')} />
          </Field>
        )}
        <Button type="submit" variant="primary" busy={signIn.isPending}>
          {invited ? 'Save and sign in' : 'Create admin'}
        </Button>
      </Form>
    </Doorway>
  );
}
