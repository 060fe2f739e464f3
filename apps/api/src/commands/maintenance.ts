import { HttpAdapterHost } from '@nestjs/core';
import { userEmailSchema } from '@spillway/contracts';
import { SYSTEM_ACTOR } from '../access';
import { InvitationsService } from '../access/invitations.service';
import { OneTimeLinks } from '../access/one-time-links';
import { UsersStore } from '../access/users.store';
import { AuditLog } from '../audit';
import { parseOrRefuse, PublicUrl, type Database, type Settings } from '../platform';

/** What can be done without signing in, by whoever can reach the database itself. */
export interface Maintenance {
  /** Returns the link at which to choose a new password. */
  resetPassword(email: string): Promise<string>;
}

/** Without a running server's `publicUrl`, links go where one would listen. */
export function maintenanceOn(
  database: Database,
  settings: Settings,
  publicUrl = new PublicUrl(settings, new HttpAdapterHost()),
): Maintenance {
  const users = new UsersStore(database);
  const invitations = new InvitationsService(
    users,
    new OneTimeLinks(database, publicUrl),
    new AuditLog(database),
  );
  return {
    async resetPassword(email) {
      const user = { email: parseOrRefuse(userEmailSchema, email, 'email') };
      // The provider's groups can take the role from the last admin, which no other change can.
      const setup = (await users.find(user))?.singleSignOn && (await invitations.setupLink());
      return (setup || (await invitations.resetPassword(user, SYSTEM_ACTOR)).link).url;
    },
  };
}
