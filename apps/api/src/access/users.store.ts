import { Injectable } from '@nestjs/common';
import type { Page, PageQuery, User, UserRole } from '@spillway/contracts';
import {
  Database,
  pageOf,
  toStoredText,
  type Prisma,
  type Rows,
  type Transaction,
} from '../platform';

/** An admin who was only invited may never turn up, and so does not count. */
const ACTIVE_ADMIN = { role: 'admin', lastSignInAt: { not: null } } satisfies Prisma.UserWhereInput;

export function toUser(row: Rows.User): User {
  return {
    id: row.id,
    email: row.email,
    name: row.name,
    role: row.role as UserRole,
    hasPassword: row.passwordHash !== null,
    singleSignOn: row.oidcSubject !== null,
    createdAt: row.createdAt.toISOString(),
    lastSignInAt: row.lastSignInAt?.toISOString() ?? null,
  };
}

export interface OidcIdentity {
  oidcIssuer: string;
  oidcSubject: string;
}

type UserKey = { id: string } | { email: string } | { oidcIssuer_oidcSubject: OidcIdentity };

@Injectable()
export class UsersStore {
  constructor(private readonly database: Database) {}

  /** Changes to users take turns, so that two admins cannot each remove the other. */
  change<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result> {
    return this.database.transaction(async (tx) => {
      await tx.$executeRaw`LOCK TABLE users IN SHARE ROW EXCLUSIVE MODE`;
      return work(tx);
    });
  }

  async list({ limit, cursor }: PageQuery): Promise<Page<User>> {
    const rows = await this.database.prisma.user.findMany({
      where: cursor ? { email: { gt: toStoredText(cursor) } } : {},
      orderBy: { email: 'asc' },
      take: limit + 1,
    });
    return pageOf(rows.map(toUser), limit, ({ email }) => email);
  }

  async find(key: UserKey, tx?: Transaction): Promise<User | undefined> {
    const row = await this.findRow(key, tx);
    return row ? toUser(row) : undefined;
  }

  async passwordHashOf(email: string, tx?: Transaction): Promise<string | undefined> {
    return (await this.findRow({ email }, tx))?.passwordHash ?? undefined;
  }

  async activeAdminEmails(tx: Transaction = this.database.prisma): Promise<string[]> {
    const admins = await tx.user.findMany({ where: ACTIVE_ADMIN, select: { email: true } });
    return admins.map(({ email }) => email);
  }

  async create(
    tx: Transaction,
    { email, name, role }: Pick<User, 'email' | 'role'> & { name?: string },
  ): Promise<User> {
    return toUser(await tx.user.create({ data: { email, name: name ?? email, role } }));
  }

  async update(
    tx: Transaction,
    id: string,
    data: Partial<
      Pick<User, 'email' | 'name' | 'role'> &
        Pick<Rows.User, 'passwordHash' | 'lastSignInAt'> &
        OidcIdentity
    >,
  ): Promise<User> {
    return toUser(await tx.user.update({ where: { id }, data }));
  }

  async delete(tx: Transaction, id: string): Promise<void> {
    await tx.user.delete({ where: { id } });
  }

  async addSession(tx: Transaction, data: Prisma.SessionUncheckedCreateInput): Promise<void> {
    await tx.session.create({ data });
  }

  async deleteSession(secretHash: string): Promise<boolean> {
    return (await this.database.prisma.session.deleteMany({ where: { secretHash } })).count > 0;
  }

  async endSessionsBy(expiresAt: Date): Promise<void> {
    const where = { expiresAt: { gt: expiresAt } };
    await this.database.prisma.session.updateMany({ where, data: { expiresAt } });
  }

  /** Ends every way in that the user has but the password: sessions, and links not yet used. */
  async endAccess(tx: Transaction, userId: string, keptSessionHash = ''): Promise<void> {
    await tx.session.deleteMany({ where: { userId, secretHash: { not: keptSessionHash } } });
    await tx.accessLink.deleteMany({ where: { userId } });
  }

  private findRow(key: UserKey, tx: Transaction = this.database.prisma): Promise<Rows.User | null> {
    return tx.user.findUnique({
      where: 'id' in key ? { id: toStoredText(key.id) } : key,
    });
  }
}
