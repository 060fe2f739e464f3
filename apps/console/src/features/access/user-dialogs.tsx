import {
  inviteUserSchema,
  updateUserSchema,
  USER_ROLES,
  type Invitation,
  type User,
  type UserRole,
} from '@spillway/contracts';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { useAction } from '../../data/queries';
import { useSessionQuery, useUser } from '../../data/session';
import { FormDialog } from '../../ui/dialog';
import { useOpenDialog } from '../../ui/dialog-host';
import { Field, Input, Select } from '../../ui/fields';
import { useDraft } from '../../ui/form';
import { Notice } from '../../ui/notice';
import { ROLE_WORDS, roleOptions } from './roles';
import { LinkForUser } from './shown-once';

function RoleField(props: { value: UserRole; onChange(role: UserRole): void }): ReactNode {
  return (
    <Field label="Role" name="role" hint={ROLE_WORDS[props.value].may}>
      <Select options={roleOptions(USER_ROLES)} {...props} />
    </Field>
  );
}

export function useShowInvitation(): (invitation: Invitation) => void {
  const open = useOpenDialog();
  const { passwords } = useSessionQuery().data!.signIn;
  const does = passwords ? 'lets them choose a password' : 'signs them in';
  return (invitation) =>
    open((close) => <LinkForUser {...invitation} does={does} onClose={close} />);
}

export function InviteDialog({ onClose }: { onClose(): void }): ReactNode {
  const draft = useDraft({ email: '', name: '', role: 'viewer' as UserRole });
  const invite = useAction(async () => {
    const body = inviteUserSchema.parse({
      ...draft.values,
      name: draft.values.name.trim() || undefined,
    });
    return api.post<Invitation>('/users', { body });
  }, useShowInvitation());
  return (
    <FormDialog
      title="Invite a user"
      submitLabel="Create invitation"
      action={invite}
      onClose={onClose}
    >
      <Field label="E-mail" name="email">
        <Input type="email" {...draft.text('email')} />
      </Field>
      <Field label="Name" name="name">
        <Input placeholder="Optional" {...draft.text('name')} />
      </Field>
      <RoleField {...draft.choice('role')} />
    </FormDialog>
  );
}

export function EditUserDialog({ user, onClose }: { user: User; onClose(): void }): ReactNode {
  const isSelf = useUser().id === user.id;
  const draft = useDraft({ name: user.name, role: user.role });
  const { name, role } = draft.values;
  // Only what was edited is sent, so another admin's change to the other field stands.
  const edited = {
    name: name === user.name ? undefined : name,
    role: role === user.role ? undefined : role,
  };
  const save = useAction(
    async () => api.patch(`/users/${user.id}`, { body: updateUserSchema.parse(edited) }),
    onClose,
  );
  return (
    <FormDialog
      title={`Edit ${user.email}`}
      submitLabel="Save user"
      action={save}
      onClose={onClose}
    >
      <Field label="Name" name="name">
        <Input {...draft.text('name')} />
      </Field>
      <RoleField {...draft.choice('role')} />
      {user.singleSignOn && (
        <Notice>The provider sets their name and role again at their next single sign-on.</Notice>
      )}
      {isSelf && role !== 'admin' && (
        <Notice tone="warn">This is you. Only another admin could give the role back.</Notice>
      )}
    </FormDialog>
  );
}
