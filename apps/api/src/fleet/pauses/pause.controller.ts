import { Body, Controller, Post } from '@nestjs/common';
import { checkPauseSchema, type CheckPause } from '@spillway/contracts';
import { fitKey, hashSecretKey } from '@spillway/contracts/keys';
import { Allow, CurrentActor, assertMayUsePolicy, type Actor } from '../../access';
import { Documented } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { Pauses } from './pauses';

@Controller('check')
export class PauseController {
  constructor(
    private readonly pauses: Pauses,
    private readonly catalog: PolicyCatalog,
  ) {}

  @Post('pause')
  @Allow('sdk', { checksPolicies: true })
  @Documented('Let no call on one bucket pass for a time, as after a 429 from a provider')
  async pause(
    @Body({ schema: checkPauseSchema }) { policy, key, duration }: CheckPause,
    @CurrentActor() actor: Actor,
  ): Promise<void> {
    assertMayUsePolicy(actor, policy);
    const state = this.catalog.state.get(policy) ?? (await this.catalog.fresh()).require(policy);
    const storedKey = state.policy.secretKeys ? hashSecretKey(key) : fitKey(key);
    await this.pauses.pause(policy, storedKey, duration);
  }
}
