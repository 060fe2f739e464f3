import { Body, Controller, Get, Headers, Post, Res } from '@nestjs/common';
import { ApiHeader, ApiResponse } from '@nestjs/swagger';
import {
  checkHeadersSchema,
  checkReceiptSchema,
  checkReplySchema,
  checkRequestSchema,
  checkSettleSchema,
  decisionSchema,
  rateLimitHeaders,
  type CheckReceipt,
  type CheckRequest,
  type CheckSettle,
} from '@spillway/contracts';
import type { Decision } from '@spillway/engine';
import type { FastifyReply } from 'fastify';
import type { ServerResponse } from 'node:http';
import { z } from 'zod';
import { Allow, Authenticator, CurrentActor, type Actor } from '../../access';
import { DirectRoutes, Documented, parseOrRefuse, sendText, type TextReply } from '../../platform';
import { Caller } from './caller';
import { CheckService } from './check.service';
import { decisionJson, JSON_TYPE } from './decision-json';
import { Idempotency } from './idempotency';
import { ReceiptSigner } from './receipt-signer';
import { ReceiptsService } from './receipts.service';

const compiledRequestSchema = z.compile(checkRequestSchema);

const REJECTED = { description: 'Rejected', standardSchema: decisionSchema };

@Controller('check')
export class CheckController {
  constructor(
    private readonly checks: CheckService,
    private readonly signer: ReceiptSigner,
    private readonly receipts: ReceiptsService,
    private readonly idempotency: Idempotency,
    authenticator: Authenticator,
    direct: DirectRoutes,
  ) {
    direct.post('/check', {
      authorize: (request) => authenticator.authorize(request, 'sdk'),
      handle: (body, actor, response) =>
        this.answer(parseOrRefuse(compiledRequestSchema, body, 'body'), actor, response),
    });
  }

  @Post()
  @Allow('sdk', { checksPolicies: true })
  @Documented('Decide one call, for a service that does not embed the SDK', checkReplySchema)
  @ApiHeader({ name: 'Idempotency-Key', description: 'A retry with the same one is charged once' })
  @ApiResponse({ status: 429, ...REJECTED })
  async check(
    @Body({ schema: checkRequestSchema }) body: CheckRequest,
    @CurrentActor() actor: Actor,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    send(reply, await this.answer(body, actor, reply.raw));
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
  @ApiHeader({ name: 'Spillway-Priority' })
  @ApiHeader({ name: 'Spillway-Tenant' })
  @ApiResponse({ status: 403, ...REJECTED })
  async checkByHeaders(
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
      priority: given['spillway-priority'],
      tenant: given['spillway-tenant'],
      // A proxy never says when its request has ended.
      hold: 0,
    };
    const decision = await this.checks.check(request, Caller.overHttp(actor, reply.raw));
    send(reply, decision && replyTo(decision, 403));
  }

  @Post('settle')
  @Allow('sdk', { checksPolicies: true })
  @Documented("State an admitted call's real cost: the difference is refunded, or becomes debt")
  settle(
    @Body({ schema: checkSettleSchema }) body: CheckSettle,
    @CurrentActor() actor: Actor,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<void> {
    return this.receipts.settle(body, Caller.overHttp(actor, reply.raw));
  }

  @Post('release')
  @Allow('sdk', { checksPolicies: true })
  @Documented("Free an admitted call's slots")
  release(
    @Body({ schema: checkReceiptSchema }) body: CheckReceipt,
    @CurrentActor() actor: Actor,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<void> {
    return this.receipts.release(body.receipt, Caller.overHttp(actor, reply.raw));
  }

  @Post('cancel')
  @Allow('sdk', { checksPolicies: true })
  @Documented('Take back an admitted call whose work will not be done')
  cancel(
    @Body({ schema: checkReceiptSchema }) body: CheckReceipt,
    @CurrentActor() actor: Actor,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<void> {
    return this.receipts.cancel(body.receipt, Caller.overHttp(actor, reply.raw));
  }

  private answer(
    request: CheckRequest,
    actor: Actor,
    response: ServerResponse,
  ): TextReply | undefined | Promise<TextReply | undefined> {
    const caller = Caller.overHttp(actor, response);
    const key = response.req.headers['idempotency-key']?.toString();
    if (!key) {
      const checked = this.checks.checkForReceipt(request, caller);
      if (!(checked instanceof Promise)) return this.replyWithReceipt(checked);
      return checked.then((decision) => decision && this.replyWithReceipt(decision));
    }
    const hasLeft = (): boolean => response.destroyed;
    return this.idempotency.once({ key, actor, request, hasLeft }, async () => {
      const decision = await this.checks.checkForReceipt(request, caller);
      if (!decision) return undefined;
      const reply = this.replyWithReceipt(decision);
      if (!decision.allowed) return { reply };
      return { reply, undo: () => decision.cancel(), buckets: () => decision.toRecord()[0] };
    });
  }

  private replyWithReceipt(decision: Decision): TextReply {
    return replyTo(decision, 429, decision.allowed ? this.signer.issue(decision) : undefined);
  }
}

function replyTo(decision: Decision, statusIfRejected: number, receipt?: string): TextReply {
  const headers = ['content-type', JSON_TYPE, 'spillway-reason', decision.reason];
  const timing = decision.timing();
  // Clients are not told of a limit that is not in force.
  const told = timing.enforced ? rateLimitHeaders(decision, timing) : {};
  for (const name in told) headers.push(name, told[name]!);
  const body = decisionJson(decision, receipt);
  return { status: decision.allowed ? 200 : statusIfRejected, headers, body };
}

function send(reply: FastifyReply, text: TextReply | undefined): void {
  if (text) sendText(reply.hijack().raw, text);
}
