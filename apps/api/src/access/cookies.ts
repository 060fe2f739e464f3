import { Injectable } from '@nestjs/common';
import { parse, serialize } from 'cookie';
import type { FastifyReply } from 'fastify';
import type { IncomingMessage } from 'node:http';
import { Identity, Settings } from '../platform';

export interface CookieKind {
  suffix: string;
  path: string;
  sameSite: 'strict' | 'lax';
}

export const SESSION_COOKIE: CookieKind = { suffix: '', path: '/api', sameSite: 'strict' };

/** The server's cookies, none of which a script can read. */
@Injectable()
export class Cookies {
  /** Browsers share cookies between ports, so each installation has names of its own. */
  private readonly prefix: string;

  constructor(
    private readonly settings: Settings,
    identity: Identity,
  ) {
    this.prefix = `spillway_${identity.installationId.slice(0, 8)}`;
  }

  read({ headers }: IncomingMessage, { suffix }: CookieKind): string | undefined {
    return headers.cookie && parse(headers.cookie)[this.prefix + suffix];
  }

  set(
    reply: FastifyReply,
    { suffix, ...scope }: CookieKind,
    value: string,
    lifetimeMs: number,
  ): void {
    const { protocol, headers } = reply.request;
    // Behind a proxy that ends TLS, any of these may be the only sign of it.
    const secure = [`${protocol}:`, headers.origin, this.settings.publicUrl].some((url) =>
      url?.startsWith('https:'),
    );
    const options = { ...scope, httpOnly: true, secure, maxAge: lifetimeMs / 1000 };
    void reply.header('set-cookie', serialize(this.prefix + suffix, value, options));
  }

  /** Reads it, and has the browser forget it. */
  take(reply: FastifyReply, kind: CookieKind): string | undefined {
    const value = this.read(reply.request.raw, kind);
    if (value) this.set(reply, kind, '', 0);
    return value;
  }
}
