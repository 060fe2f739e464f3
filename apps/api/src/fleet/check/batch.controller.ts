import { Body, Controller, Post, Res } from '@nestjs/common';
import {
  batchReplySchema,
  batchRequestSchema,
  type BatchReply,
  type BatchRequest,
} from '@spillway/contracts';
import type { FastifyReply } from 'fastify';
import { Allow, CurrentActor, type Actor } from '../../access';
import { BodyLimit, Documented } from '../../platform';
import { BatchService } from './batch.service';

const MOST_BYTES = 4 * 1024 * 1024;

@Controller('check')
export class BatchController {
  constructor(private readonly batches: BatchService) {}

  @Post('batch')
  @Allow('sdk', { checksPolicies: true })
  @BodyLimit(MOST_BYTES)
  @Documented('Decide the calls that the remote limiter made in one turn', batchReplySchema)
  answer(
    @Body({ schema: batchRequestSchema }) batch: BatchRequest,
    @CurrentActor() actor: Actor,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<BatchReply> {
    return this.batches.answer(batch, actor, reply.raw);
  }
}
