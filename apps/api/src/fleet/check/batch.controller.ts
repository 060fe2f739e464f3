import { Body, Controller, Post, Res } from '@nestjs/common';
import { batchReplySchema, batchRequestSchema, type BatchRequest } from '@spillway/contracts';
import type { FastifyReply } from 'fastify';
import type { ServerResponse } from 'node:http';
import { z } from 'zod';
import { Allow, Authenticator, CurrentActor, type Actor } from '../../access';
import {
  BodyLimit,
  DirectRoutes,
  Documented,
  parseOrRefuse,
  sendText,
  type TextReply,
} from '../../platform';
import { BatchService } from './batch.service';
import { Caller } from './caller';
import { JSON_TYPE } from './decision-json';

const MAX_BYTES = 4 * 1024 * 1024;
const compiledBatchSchema = z.compile(batchRequestSchema);

@Controller('check')
export class BatchController {
  constructor(
    private readonly batches: BatchService,
    authenticator: Authenticator,
    direct: DirectRoutes,
  ) {
    direct.post('/check/batch', {
      authorize: (request) => authenticator.authorize(request, 'sdk'),
      handle: (body, actor, response) =>
        this.replyTo(parseOrRefuse(compiledBatchSchema, body, 'body'), actor, response),
    });
  }

  @Post('batch')
  @Allow('sdk', { checksPolicies: true })
  @BodyLimit(MAX_BYTES)
  @Documented('Decide the calls that the remote limiter made in one turn', batchReplySchema)
  async answer(
    @Body({ schema: batchRequestSchema }) batch: BatchRequest,
    @CurrentActor() actor: Actor,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const text = await this.replyTo(batch, actor, reply.raw);
    sendText(reply.hijack().raw, text);
  }

  private async replyTo(
    batch: BatchRequest,
    actor: Actor,
    response: ServerResponse,
  ): Promise<TextReply> {
    const caller = Caller.overHttp(actor, response, batch.service || undefined);
    const body = await this.batches.answer(batch, caller);
    return { status: 200, headers: ['content-type', JSON_TYPE], body };
  }
}
