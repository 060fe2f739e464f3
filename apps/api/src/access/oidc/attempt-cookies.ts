import { Injectable } from '@nestjs/common';
import { OIDC_PATH } from '@spillway/contracts';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { Cookies, type CookieKind } from '../cookies';
import { newSecret } from '../secrets';

export const ATTEMPT_MINUTES = 10;
const ATTEMPT_MS = ATTEMPT_MINUTES * 60_000;
const PROBLEM_MS = 60_000;
/** A browser drops a cookie of over 4 KB. */
const LONGEST_RETURN = 2500;
const LONGEST_PROBLEM = 600;

/** Nothing that a browser could read as another site, or as a call of the API. */
function pageOf(wanted: string): string {
  const origin = 'http://console';
  const url = URL.parse(wanted, origin);
  const page = url?.origin === origin ? url.pathname + url.search : '/';
  return page.length > LONGEST_RETURN || /^\/(\/|api\/)/.test(page) ? '/' : page;
}

const attemptSchema = z.object({
  state: z.string(),
  nonce: z.string(),
  verifier: z.string(),
  returnTo: z.string().transform(pageOf),
  startedAtMs: z.coerce.number(),
});

/** A sign-in between its start and the provider's answer. */
export type PendingSignIn = z.output<typeof attemptSchema>;

export function newAttempt(returnTo = '/'): PendingSignIn {
  const secrets = { state: newSecret(), nonce: newSecret(), verifier: newSecret() };
  return { ...secrets, returnTo: pageOf(returnTo), startedAtMs: Date.now() };
}

export const hasExpired = ({ startedAtMs }: PendingSignIn): boolean =>
  Date.now() > startedAtMs + ATTEMPT_MS;

/** Each tab has its own. It is `lax`, since the browser comes back from the provider's site. */
const attemptKind = (state: string): CookieKind => ({
  suffix: `_oidc_${Buffer.from(state).toString('hex').slice(0, 16)}`,
  path: OIDC_PATH,
  sameSite: 'lax',
});
const PROBLEM: CookieKind = { suffix: '_problem', path: '/api/v1/session', sameSite: 'strict' };

/** The browser holds its attempt, so any replica can finish it, and strangers fill no table. */
@Injectable()
export class AttemptCookies {
  constructor(private readonly cookies: Cookies) {}

  keep(reply: FastifyReply, attempt: PendingSignIn): void {
    const value = Buffer.from(JSON.stringify(attempt)).toString('base64url');
    // It outlasts the attempt, so that a late answer still returns to its page.
    this.cookies.set(reply, attemptKind(attempt.state), value, 3 * ATTEMPT_MS);
  }

  /** The attempt that this browser started with that state. It can be taken once. */
  take(reply: FastifyReply, state: string): PendingSignIn | undefined {
    const value = this.cookies.take(reply, attemptKind(state)) ?? '';
    try {
      return attemptSchema.parse(JSON.parse(Buffer.from(value, 'base64url').toString()));
    } catch {
      return undefined;
    }
  }

  /** Not in the address, where a link could put any words on the sign-in page. */
  keepProblem(reply: FastifyReply, problem: string): void {
    const value = Buffer.from(problem.slice(0, LONGEST_PROBLEM)).toString('base64url');
    this.cookies.set(reply, PROBLEM, value, PROBLEM_MS);
  }

  takeProblem(reply: FastifyReply): string | undefined {
    const value = this.cookies.take(reply, PROBLEM);
    return value && Buffer.from(value, 'base64url').toString();
  }
}
