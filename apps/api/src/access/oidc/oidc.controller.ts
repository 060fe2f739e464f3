import { Controller, Get, Query, Res } from '@nestjs/common';
import { oidcQuerySchema, type OidcQuery } from '@spillway/contracts';
import type { FastifyReply } from 'fastify';
import { Documented, Logger, Problem } from '../../platform';
import { Allow } from '../allow';
import { Cookies, SESSION_COOKIE } from '../cookies';
import { AttemptCookies, newAttempt } from './attempt-cookies';
import { OidcService } from './oidc.service';

const FOUND = 302;

@Controller('session/oidc')
export class OidcController {
  constructor(
    private readonly oidc: OidcService,
    private readonly attempts: AttemptCookies,
    private readonly cookies: Cookies,
    private readonly logger: Logger,
  ) {}

  @Get()
  @Allow('anyone')
  @Documented('Go to the single sign-on provider', undefined, FOUND)
  begin(
    @Query({ schema: oidcQuerySchema }) { returnTo }: OidcQuery,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<void> {
    const attempt = newAttempt(returnTo);
    return this.redirect(reply, attempt.returnTo, async () => {
      const { href } = await this.oidc.begin(attempt);
      this.attempts.keep(reply, attempt);
      return href;
    });
  }

  @Get('callback')
  @Allow('anyone')
  @Documented("Take the provider's answer, and go to the console", undefined, FOUND)
  finish(@Res({ passthrough: true }) reply: FastifyReply): Promise<void> {
    const { search, searchParams } = new URL(reply.request.url, 'http://console');
    const attempt = this.attempts.take(reply, searchParams.get('state') ?? '');
    const page = attempt?.returnTo ?? '/';
    return this.redirect(reply, page, async () => {
      const { secret, lifetimeMs } = await this.oidc.finish(attempt, search);
      this.cookies.set(reply, SESSION_COOKIE, secret, lifetimeMs);
      return page;
    });
  }

  /** If `step` fails, a browser goes back to `page`, which says why above its sign-in button. */
  private async redirect(
    reply: FastifyReply,
    page: string,
    step: () => Promise<string>,
  ): Promise<void> {
    const location = await step().catch((error: unknown) => {
      if (!(error instanceof Problem)) throw error;
      this.logger.warn({ why: error.message }, 'Single sign-on let nobody in');
      if (!reply.request.headers.accept?.includes('text/html')) throw error;
      this.attempts.keepProblem(reply, error.message);
      return page;
    });
    void reply.headers({ location, 'cache-control': 'no-store' });
  }
}
