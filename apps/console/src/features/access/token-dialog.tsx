import { createTokenSchema, USER_ROLES, type CreatedToken, type Role } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { useAction } from '../../data/queries';
import { FormDialog } from '../../ui/dialog';
import { useOpenDialog } from '../../ui/dialog-host';
import { Checkbox, Field, Input, Select } from '../../ui/fields';
import { useDraft } from '../../ui/form';
import { usePolicyNames } from '../policies/policy-select';
import { ROLE_WORDS, roleOptions } from './roles';
import { ShownOnce } from './shown-once';

const ROLES = roleOptions(['sdk', ...USER_ROLES]);
const LIFETIMES = [
  { value: '', label: 'Never' },
  { value: '1d', label: 'In a day' },
  { value: '30d', label: 'In 30 days' },
  { value: '90d', label: 'In 90 days' },
  { value: '365d', label: 'In a year' },
];

const namesIn = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

export function TokenDialog({ onClose }: { onClose(): void }): ReactNode {
  const open = useOpenDialog();
  const known = usePolicyNames();
  const draft = useDraft({
    name: '',
    role: 'sdk' as Role,
    expiresIn: '',
    restricted: false,
    policies: '',
  });
  const { name, role, expiresIn, policies } = draft.values;
  const restricted = draft.values.restricted && role !== 'admin';
  const unknown = namesIn(policies).filter((policy) => !known.includes(policy));
  const create = useAction(
    async () => {
      const request = {
        name,
        role,
        expiresIn: expiresIn || undefined,
        policies: restricted ? namesIn(policies) : undefined,
      };
      return api.post<CreatedToken>('/tokens', { body: createTokenSchema.parse(request) });
    },
    ({ token }) =>
      open((close) => (
        <ShownOnce title={`The token “${name}”`} label="Token" secret={token} onClose={close}>
          Set it as <code>SPILLWAY_TOKEN</code>, or send it as <code>Authorization: Bearer</code>.
        </ShownOnce>
      )),
  );
  return (
    <FormDialog title="New token" submitLabel="Create token" action={create} onClose={onClose}>
      <div className="grid grid-cols-[2fr_1fr] gap-3">
        <Field label="Name" name="name">
          <Input placeholder="What uses it" {...draft.text('name')} />
        </Field>
        <Field label="Expires" name="expiresIn">
          <Select options={LIFETIMES} {...draft.choice('expiresIn')} />
        </Field>
      </div>
      <Field label="Role" name="role" hint={ROLE_WORDS[role].may}>
        <Select options={ROLES} {...draft.choice('role')} />
      </Field>
      {role !== 'admin' && (
        <Checkbox
          checked={restricted}
          onChange={(event) => draft.set({ restricted: event.target.checked })}
        >
          Only for some policies
        </Checkbox>
      )}
      {restricted && (
        <Field
          label="Policies"
          name="policies"
          hint={
            unknown.length > 0
              ? `Not a policy yet: ${unknown.join(', ')}`
              : 'Names, separated by commas'
          }
        >
          <Input placeholder={known.slice(0, 3).join(', ')} {...draft.text('policies')} />
        </Field>
      )}
    </FormDialog>
  );
}
