import { MIN_PASSWORD_LENGTH, changePasswordSchema } from '@spillway/contracts';
import { useMutation } from '@tanstack/react-query';
import { ChevronsUpDown, KeyRound, LogOut, Monitor, Moon, Sun } from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { useAction } from '../../data/queries';
import { useSessionQuery, useUser } from '../../data/session';
import { FormDialog } from '../../ui/dialog';
import { useOpenDialog } from '../../ui/dialog-host';
import { Field, Input } from '../../ui/fields';
import { useDraft } from '../../ui/form';
import { Menu } from '../../ui/menu';
import { chooseTheme } from '../../ui/theme';
import { useToast } from '../../ui/toasts';

export function AccountMenu(): ReactNode {
  const user = useUser();
  const hasPassword = useSessionQuery().data?.signIn.passwords && user.hasPassword;
  const open = useOpenDialog();
  const toast = useToast();
  const signOut = useMutation({
    mutationFn: () => api.delete('/session'),
    onSuccess: () => {
      // Drafts and cached replies go with the session.
      sessionStorage.clear();
      window.location.assign('/');
    },
    onError: (error) => toast({ title: 'You are still signed in', detail: error.message }),
  });
  return (
    <Menu
      label="Account"
      trigger={
        <button
          type="button"
          className="flex w-full items-center gap-2 rounded-md px-2 py-1.5 text-left hover:bg-sunken"
        >
          <span className="min-w-0 flex-1">
            <span className="block truncate font-medium">{user.name}</span>
            <span className="block text-xs text-muted capitalize">{user.role}</span>
          </span>
          <ChevronsUpDown aria-hidden className="size-3.5 text-muted" />
        </button>
      }
      items={[
        { label: 'Light theme', icon: Sun, onSelect: () => chooseTheme('light') },
        { label: 'Dark theme', icon: Moon, onSelect: () => chooseTheme('dark') },
        { label: 'System theme', icon: Monitor, onSelect: () => chooseTheme('system') },
        Boolean(hasPassword) && {
          label: 'Change password',
          icon: KeyRound,
          onSelect: () => open((close) => <PasswordDialog onClose={close} />),
        },
        { label: 'Sign out', icon: LogOut, onSelect: signOut.mutate },
      ]}
    />
  );
}

function PasswordDialog({ onClose }: { onClose(): void }): ReactNode {
  const toast = useToast();
  const draft = useDraft({ currentPassword: '', newPassword: '' });
  const save = useAction(
    async () => api.put('/session/password', { body: changePasswordSchema.parse(draft.values) }),
    () => {
      toast({ title: 'Password changed' });
      onClose();
    },
  );
  return (
    <FormDialog
      title="Change password"
      description="You will be signed out everywhere else."
      submitLabel="Change password"
      action={save}
      onClose={onClose}
    >
      <input hidden readOnly autoComplete="username" value={useUser().email} />
      <Field label="Current password" name="currentPassword">
        <Input type="password" autoComplete="current-password" {...draft.text('currentPassword')} />
      </Field>
      <Field
        label="New password"
        name="newPassword"
        hint={`At least ${MIN_PASSWORD_LENGTH} characters.`}
      >
        <Input type="password" autoComplete="new-password" {...draft.text('newPassword')} />
      </Field>
    </FormDialog>
  );
}
