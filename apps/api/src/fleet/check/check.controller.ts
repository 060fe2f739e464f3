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
import { PendingDecision, type Decision } from '@spillway/engine';
import type { FastifyReply } from 'fastify';
import type { ServerResponse } from 'node:http';
import { Allow, Authenticator, CurrentActor, type Actor } from '../../access';
import { DirectRoutes, Documented, parseOrRefuse, sendText, type TextReply } from '../../platform';
import { CheckService } from './check.service';
import { Idempotency, type Attempt } from './idempotency';
import { unlessLeft } from './leaving';
import { ReceiptSigner } from './receipt-signer';
import { ReceiptsService } from './receipts.service';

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
    direct.post('/check', async (request, response, body) => {
      const actor = await authenticator.authorize(request, 'sdk');
      return this.answer(parseOrRefuse(checkRequestSchema, body() ?? {}, 'body'), actor, response);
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
    };
    const checked = await this.checks.check(request, actor);
    const decision =
      checked instanceof PendingDecision ? await unlessLeft(checked, reply.raw) : checked;
    // A proxy never says when its request has ended.
    decision?.release();
    send(reply, decision && replyTo(decision, 403));
  }

  @Post('settle')
  @Allow('sdk', { checksPolicies: true })
  @Documented("State an admitted call's real cost: the difference is refunded, or becomes debt")
  settle(
    @Body({ schema: checkSettleSchema }) body: CheckSettle,
    @CurrentActor() actor: Actor,
  ): Promise<void> {
    return this.receipts.settle(body, actor);
  }

  @Post('release')
  @Allow('sdk', { checksPolicies: true })
  @Documented("Free an admitted call's slots")
  release(
    @Body({ schema: checkReceiptSchema }) body: CheckReceipt,
    @CurrentActor() actor: Actor,
  ): Promise<void> {
    return this.receipts.release(body.receipt, actor);
  }

  @Post('cancel')
  @Allow('sdk', { checksPolicies: true })
  @Documented('Take back an admitted call whose work will not be done')
  cancel(
    @Body({ schema: checkReceiptSchema }) body: CheckReceipt,
    @CurrentActor() actor: Actor,
  ): Promise<void> {
    return this.receipts.cancel(body.receipt, actor);
  }

  private async answer(
    request: CheckRequest,
    actor: Actor,
    response: ServerResponse,
  ): Promise<TextReply | undefined> {
    const key = response.req.headers['idempotency-key']?.toString();
    if (!key) return (await this.attempt(request, actor, response))?.reply;
    const hasLeft = (): boolean => response.destroyed;
    return this.idempotency.once({ key, actor, request, hasLeft }, () =>
      this.attempt(request, actor, response),
    );
  }

  private async attempt(
    request: CheckRequest,
    actor: Actor,
    response: ServerResponse,
  ): Promise<Attempt | undefined> {
    const checked = await this.checks.check(request, actor);
    const decision =
      checked instanceof PendingDecision ? await unlessLeft(checked, response) : checked;
    if (!decision?.allowed) return decision && { reply: replyTo(decision, 429) };
    return {
      reply: replyTo(decision, 429, this.signer.issue(decision)),
      undo: () => decision.cancel(),
      buckets: () => decision.toRecord()[0],
    };
  }
}

function replyTo(decision: Decision, statusIfRejected: number, receipt?: string): TextReply {
  const headers = [
    'content-type',
    'application/json; charset=utf-8',
    'spillway-reason',
    decision.reason,
  ];
  const timing = decision.timing();
  // Clients are not told of a limit that is not in force.
  const told = timing.enforced ? rateLimitHeaders(decision, timing) : {};
  for (const name in told) headers.push(name, told[name]!);
  const fields = JSON.stringify(decision);
  // A receipt needs no escaping, and to copy the decision would cost more than to decide it.
  const body = receipt
    ? `${fields.slice(0, -1)},"receipt":"${receipt}","held":${decision.held}}`
    : fields;
  return { status: decision.allowed ? 200 : statusIfRejected, headers, body };
}

function send(reply: FastifyReply, text: TextReply | undefined): void {
  if (text) sendText(reply.hijack().raw, text);
}
