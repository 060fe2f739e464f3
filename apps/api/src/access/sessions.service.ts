import { Injectable } from '@nestjs/common';
import type {
  AcceptInvite,
  ChangePassword,
  LinkDetails,
  Session,
  SetUp,
  SignIn,
  User,
} from '@spillway/contracts';
import { AuditLog } from '../audit';
import {
  environmentLabelOf,
  Logger,
  Problem,
  Settings,
  VERSION,
  type Transaction,
} from '../platform';
import { actorOfUser, userChange } from './access-audit';
import { ActiveCredentials } from './active-credentials';
import type { Actor } from './actor';
import { linkIsGone, OneTimeLinks } from './one-time-links';
import { Passwords } from './passwords';
import { hashSecret, newSecret } from './secrets';
import { SignInAttempts } from './sign-in-attempts';
import { SignInMethods, WORKING_DAY_MS } from './sign-in-methods';
import { UsersStore } from './users.store';

export interface OpenedSession {
  secret: string;
  actor: Actor;
  lifetimeMs: number;
}

const wrongPair = (): Problem => new Problem(401, 'The e-mail address or the password is wrong');

@Injectable()
export class SessionsService {
  private readonly environment: string | null;

  constructor(
    private readonly users: UsersStore,
    private readonly links: OneTimeLinks,
    private readonly passwords: Passwords,
    private readonly attempts: SignInAttempts,
    private readonly credentials: ActiveCredentials,
    private readonly audit: AuditLog,
    private readonly methods: SignInMethods,
    private readonly logger: Logger,
    settings: Settings,
  ) {
    this.environment = environmentLabelOf(settings) ?? null;
  }

  /** Sessions from before passwords were turned off must not last their two weeks. */
  async onModuleInit(): Promise<void> {
    if (!this.methods.passwords)
      await this.users.endSessionsBy(new Date(Date.now() + WORKING_DAY_MS));
  }

  async describe(actor: Actor | undefined): Promise<Session> {
    return {
      role: actor?.role ?? null,
      user: (actor?.kind === 'user' && (await this.users.find({ id: actor.id }))) || null,
      token:
        actor?.kind === 'token'
          ? { name: actor.name, policies: actor.policies && [...actor.policies] }
          : null,
      needsSetup: actor?.kind !== 'user' && (await this.users.activeAdminEmails()).length === 0,
      signIn: { passwords: this.methods.passwords, singleSignOn: this.methods.oidc !== undefined },
      signInProblem: null,
      environment: this.environment,
      version: VERSION,
    };
  }

  signIn({ email, password }: SignIn, address: string): Promise<OpenedSession> {
    return this.withPassword({ email, password, address }, wrongPair, (tx, user) =>
      this.open(tx, user),
    );
  }

  signInByLink(token: string): Promise<OpenedSession> {
    return this.users.change(async (tx) =>
      this.open(tx, (await this.links.use(tx, token, 'sign-in'))!),
    );
  }

  async inspectLink(token: string): Promise<LinkDetails> {
    const { purpose, user } = await this.links.inspect(token);
    return {
      purpose,
      user: user && { email: user.email, name: user.name, role: user.role },
      setsPassword: purpose !== 'sign-in' && this.methods.allowsPassword(user),
    };
  }

  async setUp({ token, email, name, password }: SetUp): Promise<OpenedSession> {
    const passwordHash = await this.hashForLink(token, password);
    return this.users.change(async (tx) => {
      await this.links.use(tx, token, 'setup');
      if ((await this.users.activeAdminEmails(tx)).length > 0) throw linkIsGone();
      const before = await this.users.find({ email }, tx);
      const { id } = before ?? (await this.users.create(tx, { email, role: 'admin' }));
      const after = await this.users.update(tx, id, { name, role: 'admin', passwordHash });
      await this.users.endAccess(tx, id);
      await this.audit.record(tx, userChange(actorOfUser(after), 'set-up', { before, after }));
      return this.open(tx, after);
    });
  }

  async acceptInvite({ token, name, password }: AcceptInvite): Promise<OpenedSession> {
    const passwordHash = await this.hashForLink(token, password);
    return this.users.change(async (tx) => {
      const before = (await this.links.use(tx, token, 'invite'))!;
      const after = await this.users.update(tx, before.id, { name, passwordHash });
      const verb = passwordHash ? 'set-password' : 'use-link';
      await this.audit.record(tx, userChange(actorOfUser(after), verb, { before, after }));
      return this.open(tx, after);
    });
  }

  async changePassword(
    change: ChangePassword,
    { actor, secret }: Pick<OpenedSession, 'actor' | 'secret'>,
    address: string,
  ): Promise<void> {
    const passwordHash = await this.passwords.hash(change.newPassword);
    await this.withPassword(
      { email: actor.name, password: change.currentPassword, address },
      () => Problem.invalidField('currentPassword', 'is wrong'),
      async (tx, before) => {
        const after = await this.users.update(tx, before.id, { passwordHash });
        await this.users.endAccess(tx, before.id, hashSecret(secret));
        await this.audit.record(tx, userChange(actor, 'change-password', { before, after }));
      },
    );
    await this.credentials.announceRevocation();
  }

  async signOut(secret: string): Promise<void> {
    if (await this.users.deleteSession(hashSecret(secret)))
      await this.credentials.announceRevocation();
  }

  /** Hashing is too slow for a transaction, so the one that follows checks that nothing changed. */
  private async withPassword<Result>(
    { email, password, address }: SignIn & { address: string },
    refusal: () => Problem,
    work: (tx: Transaction, user: User) => Promise<Result>,
  ): Promise<Result> {
    if (!this.methods.passwords) {
      throw Problem.forbidden(
        'Passwords are turned off on this server. Use single sign-on, or a sign-in link',
      );
    }
    let hash: string | undefined;
    const isRight = await this.attempts.attempt(email, address, async () => {
      hash = await this.users.passwordHashOf(email);
      return this.passwords.matches(password, hash);
    });
    if (!isRight) {
      this.logger.warn({ email: hash && email, address }, 'Refused a wrong password');
      throw refusal();
    }
    return this.users.change(async (tx) => {
      if ((await this.users.passwordHashOf(email, tx)) !== hash) throw refusal();
      const user = (await this.users.find({ email }, tx))!;
      if (!this.methods.allowsPassword(user)) throw refusal();
      return work(tx, user);
    });
  }

  /** The link is checked first, so that a stranger cannot make the server hash. */
  private async hashForLink(
    token: string,
    password: string | undefined,
  ): Promise<string | undefined> {
    const { user } = await this.links.inspect(token);
    if (!this.methods.allowsPassword(user)) return undefined;
    if (password === undefined) throw Problem.invalidField('password', 'is required');
    return this.passwords.hash(password);
  }

  async open(tx: Transaction, user: User): Promise<OpenedSession> {
    const secret = newSecret();
    const lifetimeMs = this.methods.sessionLifetimeMs(user);
    const expiresAt = new Date(Date.now() + lifetimeMs);
    await this.users.addSession(tx, { secretHash: hashSecret(secret), userId: user.id, expiresAt });
    await this.users.update(tx, user.id, { lastSignInAt: new Date() });
    this.logger.info({ email: user.email }, 'Signed in');
    return { secret, actor: actorOfUser(user), lifetimeMs };
  }
}
