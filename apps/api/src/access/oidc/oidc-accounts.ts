import { Injectable } from '@nestjs/common';
import type { User, UserRole } from '@spillway/contracts';
import { AuditLog } from '../../audit';
import { toStoredText, type Transaction } from '../../platform';
import { actorOfUser, userChange } from '../access-audit';
import { ActiveCredentials } from '../active-credentials';
import { hashSecret } from '../secrets';
import { SessionsService, type OpenedSession } from '../sessions.service';
import { UsersStore, type OidcIdentity } from '../users.store';
import type { Person } from './person';

const identityOf = ({ issuer, subject }: Person): OidcIdentity => ({
  oidcIssuer: toStoredText(issuer),
  oidcSubject: toStoredText(subject),
});

/** For someone whose address is missing, unverified or another's, since history names people by it. */
function standInAddress({ issuer, subject, email }: Person): string {
  const address = email ?? `user@${new URL(issuer).hostname}`;
  return address.replace('@', `+${hashSecret(`${issuer} ${subject}`).slice(0, 12)}@`);
}

/** Keeps a user for each person that the provider sends, as the provider last described them. */
@Injectable()
export class OidcAccounts {
  constructor(
    private readonly users: UsersStore,
    private readonly sessions: SessionsService,
    private readonly credentials: ActiveCredentials,
    private readonly audit: AuditLog,
  ) {}

  /** Without a role, it opens no session and ends those that they have. */
  async signIn(person: Person): Promise<OpenedSession | undefined> {
    const opened = await this.users.change(async (tx) => {
      const known = await this.users.find({ oidcIssuer_oidcSubject: identityOf(person) }, tx);
      if (person.role)
        return this.sessions.open(tx, await this.save(tx, person, person.role, known));
      if (known) await this.users.endAccess(tx, known.id);
      return undefined;
    });
    await this.credentials.announceRevocation();
    return opened;
  }

  private async save(
    tx: Transaction,
    person: Person,
    role: UserRole,
    known: User | undefined,
  ): Promise<User> {
    const claimed = person.isEmailVerified === false ? undefined : person.email;
    const holder =
      claimed === undefined ? undefined : await this.users.find({ email: claimed }, tx);
    // Only a verified address takes over an account, and never one that is another person's.
    const before = known ?? (person.isEmailVerified && !holder?.singleSignOn ? holder : undefined);
    const isFree = claimed !== undefined && (!holder || holder.id === before?.id);
    const email = isFree ? claimed : standInAddress(person);
    const { id } = before ?? (await this.users.create(tx, { email, role }));
    const after = await this.users.update(tx, id, {
      ...{ email, role, name: person.name, passwordHash: null },
      ...identityOf(person),
    });
    if (!known) await this.users.endAccess(tx, id);
    if (!known || known.role !== role || known.email !== email || known.name !== after.name) {
      const verb = known ? 'follow-provider' : 'join';
      await this.audit.record(tx, userChange(actorOfUser(after), verb, { before, after }));
    }
    return after;
  }
}
