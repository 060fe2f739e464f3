import { Body, Controller, Get, Param, Post, Query } from '@nestjs/common';
import {
  checkPauseSchema,
  keyPauseSchema,
  keyRequestSchema,
  MAX_PAUSES_LISTED,
  policyPausesSchema,
  resumeQuerySchema,
  type CheckPause,
  type KeyPause,
  type KeyRequest,
  type PolicyPauses,
  type ResumeQuery,
} from '@spillway/contracts';
import { fitKey, hashSecretKey, isHashedKey } from '@spillway/contracts/keys';
import { Allow, CurrentActor, assertMayUsePolicy, type Actor } from '../../access';
import { AuditLog } from '../../audit';
import { Database, Documented } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { PausesService } from './pauses';

@Controller()
export class PauseController {
  constructor(
    private readonly pauses: PausesService,
    private readonly catalog: PolicyCatalog,
    private readonly audit: AuditLog,
    private readonly database: Database,
  ) {}

  @Post('check/pause')
  @Allow('sdk', { checksPolicies: true })
  @Documented('Let no call on one bucket pass for a time, as after a 429 from a provider')
  async pause(
    @Body({ schema: checkPauseSchema }) { policy, key, isHashed, duration }: CheckPause,
    @CurrentActor() actor: Actor,
  ): Promise<void> {
    assertMayUsePolicy(actor, policy);
    const state = this.catalog.state.get(policy) ?? (await this.catalog.fresh()).require(policy);
    const mustHash = state.policy.secretKeys && !(isHashed && isHashedKey(key));
    const storedKey = mustHash ? hashSecretKey(key) : fitKey(key);
    await this.pauses.pause(policy, storedKey, duration);
  }

  @Get('policies/:name/keys/pause')
  @Allow('viewer')
  @Documented('Say until when a service has paused a key', keyPauseSchema)
  async read(
    @Param('name') policy: string,
    @Query({ schema: keyRequestSchema }) query: KeyRequest,
  ): Promise<KeyPause> {
    const key = (await this.catalog.fresh()).storedKey(policy, query.key);
    const untilMs = this.pauses.untilMs(policy, key);
    return { policy, key, until: untilMs === undefined ? null : new Date(untilMs).toISOString() };
  }

  @Get('policies/:name/pauses')
  @Allow('viewer')
  @Documented("List a policy's paused keys, those that end last first", policyPausesSchema)
  async list(@Param('name') policy: string): Promise<PolicyPauses> {
    (await this.catalog.fresh()).require(policy);
    const nowMs = Date.now();
    const paused = this.pauses.of([policy]).sort(([, , one], [, , other]) => other - one);
    const items = paused
      .slice(0, MAX_PAUSES_LISTED)
      .map(([, key, leftMs]) => ({ policy, key, until: new Date(nowMs + leftMs).toISOString() }));
    return { items, total: paused.length };
  }

  @Post('policies/:name/keys/resume')
  @Allow('support')
  @Documented("Lift a key's pause", keyPauseSchema)
  async resume(
    @Param('name') policy: string,
    @Body({ schema: keyRequestSchema }) body: KeyRequest,
    @Query({ schema: resumeQuerySchema }) { reason }: ResumeQuery,
    @CurrentActor() actor: Actor,
  ): Promise<KeyPause> {
    const { key, until } = await this.read(policy, body);
    if (until !== null) {
      const record = { actor, subject: key, policy, key, reason, before: { pausedUntil: until } };
      await this.database.transaction((tx) =>
        this.audit.record(tx, { ...record, action: 'key.resume' }),
      );
    }
    // Also if this replica has yet to hear of the pause.
    await this.pauses.lift(policy, key);
    return { policy, key, until: null };
  }
}
