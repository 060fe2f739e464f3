import { Body, Controller, Delete, Get, Ip, Post, Put, Req, Res } from '@nestjs/common';
import {
  acceptInviteSchema,
  changePasswordSchema,
  linkDetailsSchema,
  presentLinkSchema,
  sessionSchema,
  setUpSchema,
  signInSchema,
  type AcceptInvite,
  type ChangePassword,
  type LinkDetails,
  type PresentLink,
  type Session,
  type SetUp,
  type SignIn,
} from '@spillway/contracts';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Documented, Problem } from '../platform';
import type { Actor } from './actor';
import { Allow, CurrentActor } from './allow';
import { Authenticator } from './authenticator';
import { Cookies, SESSION_COOKIE } from './cookies';
import { AttemptCookies } from './oidc/attempt-cookies';
import { SessionsService, type OpenedSession } from './sessions.service';

@Controller()
export class SessionsController {
  constructor(
    private readonly sessions: SessionsService,
    private readonly authenticator: Authenticator,
    private readonly cookies: Cookies,
    private readonly attempts: AttemptCookies,
  ) {}

  @Get('session')
  @Allow('anyone')
  @Documented('Say who is calling', sessionSchema)
  async describe(@Res({ passthrough: true }) reply: FastifyReply): Promise<Session> {
    const session = await this.sessions.describe(
      await this.authenticator.identify(reply.request.raw),
    );
    return { ...session, signInProblem: this.attempts.takeProblem(reply) ?? null };
  }

  @Post('session')
  @Allow('anyone')
  @Documented('Sign in with a password', sessionSchema)
  async signIn(
    @Body({ schema: signInSchema }) body: SignIn,
    @Ip() address: string,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Session> {
    return this.begin(await this.sessions.signIn(body, address), reply);
  }

  @Post('session/link')
  @Allow('anyone')
  @Documented('Sign in with a one-time link', sessionSchema)
  async signInByLink(
    @Body({ schema: presentLinkSchema }) body: PresentLink,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Session> {
    return this.begin(await this.sessions.signInByLink(body.token), reply);
  }

  @Post('session/setup')
  @Allow('anyone')
  @Documented('Create the first admin, with the link that the server printed', sessionSchema)
  async setUp(
    @Body({ schema: setUpSchema }) body: SetUp,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Session> {
    return this.begin(await this.sessions.setUp(body), reply);
  }

  @Post('session/invite')
  @Allow('anyone')
  @Documented('Choose a password, with an invitation or reset link', sessionSchema)
  async acceptInvite(
    @Body({ schema: acceptInviteSchema }) body: AcceptInvite,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Session> {
    return this.begin(await this.sessions.acceptInvite(body), reply);
  }

  @Post('links/inspect')
  @Allow('anyone')
  @Documented('Say what a one-time link is for, without using it', linkDetailsSchema)
  inspectLink(@Body({ schema: presentLinkSchema }) body: PresentLink): Promise<LinkDetails> {
    return this.sessions.inspectLink(body.token);
  }

  @Put('session/password')
  @Allow(['viewer', 'billing'])
  @Documented('Change your password, and end your other sessions')
  changePassword(
    @Body({ schema: changePasswordSchema }) body: ChangePassword,
    @CurrentActor() actor: Actor,
    @Req() request: FastifyRequest,
  ): Promise<void> {
    if (actor.kind !== 'user') throw new Problem(400, 'A token has no password');
    return this.sessions.changePassword(
      body,
      { actor, secret: this.cookies.read(request.raw, SESSION_COOKIE)! },
      request.ip,
    );
  }

  @Delete('session')
  @Allow('anyone')
  @Documented('Sign out')
  async signOut(@Res({ passthrough: true }) reply: FastifyReply): Promise<void> {
    const secret = this.cookies.read(reply.request.raw, SESSION_COOKIE);
    if (secret) await this.sessions.signOut(secret);
    this.cookies.set(reply, SESSION_COOKIE, '', 0);
  }

  private begin(
    { secret, actor, lifetimeMs }: OpenedSession,
    reply: FastifyReply,
  ): Promise<Session> {
    this.cookies.set(reply, SESSION_COOKIE, secret, lifetimeMs);
    return this.sessions.describe(actor);
  }
}
