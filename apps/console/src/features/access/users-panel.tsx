import {
  MAX_PAGE_SIZE,
  type ApiToken,
  type Invitation,
  type OneTimeLink,
  type Page,
  type User,
} from '@spillway/contracts';
import { KeyRound, LogIn, Pencil, Trash2, UserPlus, Users } from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../../data/api';
import { useApi, useApiPages } from '../../data/queries';
import { useSessionQuery, useUser } from '../../data/session';
import { Badge } from '../../ui/badge';
import { Button } from '../../ui/button';
import { DataTable } from '../../ui/data-table';
import { useOpenDialog } from '../../ui/dialog-host';
import { formatList } from '../../ui/format';
import { Menu } from '../../ui/menu';
import { Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { Ago } from '../../ui/time';
import { useConfirm } from '../changes/use-confirm';
import { ROLE_WORDS } from './roles';
import { LinkForUser } from './shown-once';
import { EditUserDialog, InviteDialog, useShowInvitation } from './user-dialogs';

const isInvited = ({ hasPassword, lastSignInAt }: User): boolean =>
  !hasPassword && lastSignInAt === null;

export function UsersPanel(): ReactNode {
  const open = useOpenDialog();
  const self = useUser();
  const query = useApiPages<User>('/users', undefined, { topics: ['access', 'audit'] });
  return (
    <Panel
      flush
      title="Users"
      actions={
        <Button icon={UserPlus} onClick={() => open((close) => <InviteDialog onClose={close} />)}>
          Invite a user
        </Button>
      }
    >
      <Loaded query={query}>
        {({ items }) => (
          <DataTable
            label="Users"
            rows={items}
            rowId={({ id }) => id}
            more={query}
            columns={[
              {
                header: 'User',
                grow: true,
                cell: (user) => (
                  <div className="flex items-center gap-2">
                    <span className="truncate text-muted">
                      <span className="mr-1 font-medium text-ink">{user.name}</span>{' '}
                      {user.name !== user.email && user.email}
                    </span>
                    {user.id === self.id && <Badge>You</Badge>}
                    {user.singleSignOn && <Badge>Single sign-on</Badge>}
                    {isInvited(user) && <Badge tone="accent">Invited</Badge>}
                  </div>
                ),
              },
              { header: 'Role', cell: ({ role }) => ROLE_WORDS[role].label },
              {
                header: 'Added',
                numeric: true,
                hideBelow: 'md',
                cell: ({ createdAt }) => <Ago time={createdAt} />,
              },
              {
                header: 'Last sign-in',
                numeric: true,
                hideBelow: 'sm',
                cell: ({ lastSignInAt }) =>
                  lastSignInAt ? (
                    <Ago time={lastSignInAt} />
                  ) : (
                    <span className="text-muted">Never</span>
                  ),
              },
              {
                header: 'Actions',
                hideHeader: true,
                cell: (user) => <UserMenu user={user} isSelf={user.id === self.id} />,
              },
            ]}
            empty={
              <EmptyState icon={Users} title="No users">
                Invite one to let them sign in.
              </EmptyState>
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}

/** Services depend on them, so they are not revoked along with their maker. */
function tokensLeftBy({ email }: User, tokens: ApiToken[] = []): string {
  const names = tokens
    .filter(({ createdBy }) => createdBy === email)
    .map(({ name }) => `“${name}”`);
  return names.length > 0
    ? ` The tokens that they made keep working until you revoke them: ${formatList(names)}.`
    : '';
}

function UserMenu({ user, isSelf }: { user: User; isSelf: boolean }): ReactNode {
  const open = useOpenDialog();
  const confirm = useConfirm();
  const showInvitation = useShowInvitation();
  const showSignInLink = (link: OneTimeLink): void =>
    open((close) => <LinkForUser user={user} link={link} does="signs them in" onClose={close} />);
  const tokens = useApi<Page<ApiToken>>('/tokens', { limit: MAX_PAGE_SIZE }, { topics: ['access'] })
    .data?.items;
  const path = `/users/${user.id}`;
  const invited = isInvited(user);
  const { passwords, singleSignOn } = useSessionQuery().data!.signIn;
  const isProviders = singleSignOn && user.singleSignOn;
  const reset = invited ? 'Make a new invitation' : 'Reset password';
  const remove = invited ? 'Withdraw invitation' : 'Remove user';
  return (
    <Menu
      size="sm"
      label={`Actions for ${user.email}`}
      items={[
        {
          label: 'Edit',
          icon: Pencil,
          onSelect: () => open((close) => <EditUserDialog user={user} onClose={close} />),
        },
        {
          label: 'Make a sign-in link',
          icon: LogIn,
          onSelect: () =>
            confirm({
              title: `Make a sign-in link for ${user.email}?`,
              consequence: 'Whoever opens it is signed in as them, with no password.',
              submitLabel: 'Make the link',
              run: () =>
                api
                  .post<OneTimeLink>('/sign-in-links', { body: { email: user.email } })
                  .then(showSignInLink),
            }),
        },
        !isSelf &&
          (invited || (passwords && !isProviders)) && {
            label: reset,
            icon: KeyRound,
            onSelect: () =>
              confirm({
                title: `${reset} for ${user.email}?`,
                consequence: `${invited ? 'Their earlier link stops working.' : 'Their password stops working, and they are signed out everywhere.'} You get a new link to pass on.`,
                submitLabel: reset,
                run: () => api.post<Invitation>(`${path}/password-reset`).then(showInvitation),
              }),
          },
        !isSelf && {
          label: remove,
          icon: Trash2,
          danger: true,
          onSelect: () =>
            confirm({
              title: `Remove ${user.email}?`,
              consequence: invited
                ? 'Their link stops working.'
                : `They are signed out at once${isProviders ? ', but can sign in again for as long as they are in one of the groups' : ''}. Their changes stay in the history.${tokensLeftBy(user, tokens)}`,
              submitLabel: remove,
              run: () => api.delete(path),
            }),
        },
      ]}
    />
  );
}
