import { Injectable } from '@nestjs/common';
import type { NeededRole } from '@spillway/contracts';
import type { IncomingMessage } from 'node:http';
import { Problem, Settings } from '../platform';
import { ActiveCredentials } from './active-credentials';
import { assertRole, type Actor } from './actor';
import { Cookies, SESSION_COOKIE } from './cookies';
import { SameOrigin } from './same-origin';
import { hashSecret } from './secrets';

const BEARER = /^bearer +(\S+)$/i;

@Injectable()
export class Authenticator {
  /** The tokens from the environment, by hash. */
  private readonly configured = new Map<string, Actor>();

  constructor(
    private readonly credentials: ActiveCredentials,
    private readonly cookies: Cookies,
    private readonly sameOrigin: SameOrigin,
    { adminToken, viewerToken }: Settings,
  ) {
    for (const [role, token] of [
      ['admin', adminToken],
      ['viewer', viewerToken],
    ] as const) {
      const name = `SPILLWAY_${role.toUpperCase()}_TOKEN`;
      if (token)
        this.configured.set(hashSecret(token), {
          kind: 'token',
          id: name,
          name,
          role,
          policies: null,
        });
    }
  }

  /** For a request or a socket's upgrade. Throws a Problem: 401, or 403 for too low a role. */
  async authorize(request: IncomingMessage, role: NeededRole): Promise<Actor> {
    const actor = await this.identify(request);
    if (!actor) {
      const detail = BEARER.test(request.headers.authorization ?? '')
        ? 'The token is unknown, revoked or expired'
        : 'Sign in, or send a token as "Authorization: Bearer <token>"';
      throw new Problem(401, detail, { headers: { 'www-authenticate': 'Bearer' } });
    }
    assertRole(actor, role);
    return actor;
  }

  async identify(request: IncomingMessage): Promise<Actor | undefined> {
    const token = BEARER.exec(request.headers.authorization ?? '')?.[1];
    if (token) {
      // Hashes are compared, so the time that it takes tells nothing about the token.
      const secretHash = hashSecret(token);
      const actor = this.configured.get(secretHash) ?? (await this.credentials.actorOf(secretHash));
      return actor?.kind === 'token' ? actor : undefined;
    }
    const secret = this.cookies.read(request, SESSION_COOKIE);
    if (!secret) return undefined;
    this.sameOrigin.assertSafe(request);
    const actor = await this.credentials.actorOf(hashSecret(secret));
    return actor?.kind === 'user' ? actor : undefined;
  }

  /**
   * Calls `onRevoked` once, when the token or session behind `actor` is revoked, expires or changes
   * role. Pass the very object that `authorize` or `@CurrentActor()` gave. Returns how to stop watching.
   */
  watch(actor: Actor, onRevoked: () => void): () => void {
    return this.credentials.watch(actor, onRevoked);
  }
}
