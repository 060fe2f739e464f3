import { Body, Controller, Get, Headers, Param, Post, Query, Res } from '@nestjs/common';
import {
  diagnosisQuerySchema,
  diagnosisSchema,
  whatIfRequestSchema,
  whatIfSchema,
  type Diagnosis,
  type DiagnosisQuery,
  type WhatIfLine,
  type WhatIfRequest,
} from '@spillway/contracts';
import type { FastifyReply } from 'fastify';
import { Allow } from '../../access';
import { Documented, Lifecycle, Logger, Problem } from '../../platform';
import { beginStream } from '../streamed-reply';
import { DiagnosisService } from './diagnosis.service';
import { ReplayLimits } from './replay-limits';
import { WhatIfService } from './what-if.service';

const LINES = 'application/x-ndjson';
const PROGRESS_STEP = 0.01;

@Controller('policies/:name')
export class TuningController {
  constructor(
    private readonly whatIfs: WhatIfService,
    private readonly diagnoses: DiagnosisService,
    private readonly limits: ReplayLimits,
    private readonly lifecycle: Lifecycle,
    private readonly logger: Logger,
  ) {}

  @Post('what-if')
  @Allow('viewer')
  @Documented(
    `Replay recorded demand under a change. With "Accept: ${LINES}", progress comes first`,
    whatIfSchema,
  )
  async whatIf(
    @Param('name') name: string,
    @Body({ schema: whatIfRequestSchema }) body: WhatIfRequest,
    @Res() reply: FastifyReply,
    @Headers('accept') accept?: string,
  ): Promise<void> {
    const write = (line: WhatIfLine): boolean => reply.raw.write(`${JSON.stringify(line)}\n`);
    const inLines = accept?.includes(LINES);
    let shown = -1;
    const showProgress = (progress: number): void => {
      if (reply.raw.destroyed) throw new Problem(400, 'The caller has gone');
      if (this.lifecycle.stopping) throw new Problem(503, 'The server is stopping');
      if (!inLines || progress < shown + PROGRESS_STEP) return;
      if (shown < 0) beginStream(reply, LINES);
      write({ progress: (shown = progress) });
    };
    try {
      const result = await this.limits.replaying(() => this.whatIfs.run(name, body, showProgress));
      if (!inLines) return await reply.send(result);
      write({ result });
    } catch (err) {
      if (shown < 0) throw err;
      if (!(err instanceof Problem)) this.logger.error({ err }, 'A replay failed');
      write({
        problem: (err instanceof Problem
          ? err
          : new Problem(500, "The replay failed. The server's log has the cause")
        ).toDocument(),
      });
    }
    reply.raw.end();
  }

  @Get('diagnosis')
  @Allow('viewer')
  @Documented(
    'Why calls are rejected, and the smallest limit that would admit them',
    diagnosisSchema,
  )
  diagnosis(
    @Param('name') name: string,
    @Query({ schema: diagnosisQuerySchema }) query: DiagnosisQuery,
  ): Promise<Diagnosis> {
    return this.limits.diagnosing(() => this.diagnoses.diagnose(name, query));
  }
}
