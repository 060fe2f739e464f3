import { Body, Controller, Get, Headers, Post, Res } from '@nestjs/common';
import { ApiHeader, ApiResponse } from '@nestjs/swagger';
import {
  checkHeadersSchema,
  checkRequestSchema,
  decisionSchema,
  rateLimitHeaders,
  type CheckRequest,
} from '@spillway/contracts';
import { PendingDecision, type Decision } from '@spillway/engine';
import type { FastifyReply } from 'fastify';
import { Allow, CurrentActor, type Actor } from '../../access';
import { Documented, parseOrRefuse } from '../../platform';
import { CheckService } from './check.service';

const REJECTED = { description: 'Rejected', standardSchema: decisionSchema };

@Controller('check')
export class CheckController {
  constructor(private readonly checks: CheckService) {}

  @Post()
  @Allow('sdk', { checksPolicies: true })
  @Documented('Decide one call, for a service that does not embed the SDK', decisionSchema)
  @ApiResponse({ status: 429, ...REJECTED })
  check(
    @Body({ schema: checkRequestSchema }) body: CheckRequest,
    @CurrentActor() actor: Actor,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    return this.answer(body, actor, reply, 429);
  }

  @Get()
  @Allow('sdk', { checksPolicies: true })
  @Documented(
    "Decide one call that is given in headers, as by nginx's auth_request",
    decisionSchema,
  )
  @ApiHeader({ name: 'Spillway-Policy', required: true })
  @ApiHeader({ name: 'Spillway-Key', required: true })
  @ApiHeader({ name: 'Spillway-Cost' })
  @ApiHeader({ name: 'Spillway-Plan' })
  @ApiResponse({ status: 403, ...REJECTED })
  checkByHeaders(
    @Headers() headers: unknown,
    @CurrentActor() actor: Actor,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const given = parseOrRefuse(checkHeadersSchema, headers);
    const request = {
      policy: given['spillway-policy'],
      key: given['spillway-key'],
      cost: given['spillway-cost'],
      plan: given['spillway-plan'],
    };
    return this.answer(request, actor, reply, 403);
  }

  private async answer(
    request: CheckRequest,
    actor: Actor,
    reply: FastifyReply,
    rejected: number,
  ): Promise<void> {
    const checked = await this.checks.check(request, actor);
    const decision =
      checked instanceof PendingDecision ? await unlessLeft(checked, reply) : checked;
    if (!decision) return;
    const timing = decision.timing();
    // Clients are not told of a limit that is not in force.
    const headers = timing.enforced ? rateLimitHeaders(decision, timing) : {};
    void reply
      .status(decision.allowed ? 200 : rejected)
      .headers({ ...headers, 'spillway-reason': decision.reason, 'cache-control': 'no-store' })
      .send(decision);
  }
}

/** A caller that leaves while its call waits is charged nothing. */
function unlessLeft(call: PendingDecision, { raw }: FastifyReply): Promise<Decision | undefined> {
  if (raw.destroyed) call.cancel(undefined);
  else raw.once('close', () => call.cancel(undefined));
  return call.decision.catch(() => undefined);
}
