import { Controller, Get } from '@nestjs/common';
import { envoyStatusSchema, type EnvoyStatus } from '@spillway/contracts';
import { Allow } from '../../access';
import { Documented } from '../../platform';
import { EnvoyService } from './envoy.service';
import { GrpcServer } from './grpc-server';

@Controller('envoy')
export class EnvoyController {
  constructor(
    private readonly server: GrpcServer,
    private readonly envoy: EnvoyService,
  ) {}

  @Get()
  @Allow('viewer')
  @Documented('List the descriptors and limits from Envoy that match no policy', envoyStatusSchema)
  status(): EnvoyStatus {
    const { unmatched, ignoredLimits } = this.envoy;
    return {
      port: this.server.port,
      unmatched: unmatched.list(),
      ignoredLimits: ignoredLimits.list(),
    };
  }
}
