import { Controller, Get } from '@nestjs/common';
import { envoyStatusSchema, type EnvoyStatus } from '@spillway/contracts';
import { Allow } from '../../access';
import { Documented } from '../../platform';
import { GrpcServer } from './grpc-server';
import { UnmatchedShapes } from './unmatched-shapes';

@Controller('envoy')
export class EnvoyController {
  constructor(
    private readonly server: GrpcServer,
    private readonly unmatched: UnmatchedShapes,
  ) {}

  @Get()
  @Allow('viewer')
  @Documented('List the descriptors from Envoy that match no policy', envoyStatusSchema)
  status(): EnvoyStatus {
    return { port: this.server.port, unmatched: this.unmatched.list() };
  }
}
