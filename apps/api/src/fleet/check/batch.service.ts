import { Injectable } from '@nestjs/common';
import {
  batchCallSchema,
  followUpSchema,
  limitsOf,
  policySchema,
  readKnownPart,
  repeatedRefusalSchema,
  type BatchReply,
  type BatchRequest,
  type BatchResult,
  type CheckLimit,
  type Policy,
} from '@spillway/contracts';
import { PendingDecision } from '@spillway/engine';
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertMayUsePolicy, type Actor } from '../../access';
import { parseOrRefuse, Problem } from '../../platform';
import { PolicyCatalog, PolicyDeclarations } from '../../policies';
import { CheckService } from './check.service';
import { unlessLeft } from './leaving';
import { ReceiptSigner } from './receipt-signer';
import { ReceiptsService } from './receipts.service';

const FOLLOW_UP_PATIENCE_MS = 200;

type Declared = BatchRequest['declared'][number];

/** The server's side of the remote limiter. It keeps nothing between batches. */
@Injectable()
export class BatchService {
  constructor(
    private readonly checks: CheckService,
    private readonly signer: ReceiptSigner,
    private readonly receipts: ReceiptsService,
    private readonly catalog: PolicyCatalog,
    private readonly declarations: PolicyDeclarations,
  ) {}

  async answer(batch: BatchRequest, actor: Actor, response: ServerResponse): Promise<BatchReply> {
    for (const { name } of batch.declared) assertMayUsePolicy(actor, name);
    await this.declare(batch, actor);
    const faults =
      batch.followUps.length === 0 ? [] : await this.followUpInTime(batch.followUps, actor);
    for (const item of batch.repeatedRefusals) {
      const refusal = repeatedRefusalSchema.safeParse(item).data;
      if (refusal) this.checks.countRefusals(refusal, actor);
    }

    // Each call that waits for the ledger listens for its caller's leaving.
    response.setMaxListeners(0);
    const declared = new Map(batch.declared.map((policy) => [policy.name, policy]));
    const results = await Promise.all(
      batch.calls.map((call) =>
        this.decide(call, declared, batch.mayWait, actor, response).catch(asResult),
      ),
    );
    return { results, policies: this.newsFor(batch), faults };
  }

  /** Nearly every batch declares only what the server has, so that is not even read. */
  private async declare({ declared, service }: BatchRequest, actor: Actor): Promise<void> {
    const policies = declared.flatMap((input): Policy[] => {
      const known = this.catalog.state.get(input.name)?.policy;
      if (known) return leaksKeys(input, known) ? [{ ...known, secretKeys: true }] : [];
      const { value, fault } = readKnownPart(policySchema, input);
      if (value) return [value];
      throw new Problem(400, `policy "${input.name}": ${fault}`);
    });
    await this.declarations.declare(policies, actor, service);
  }

  /** They need the database, and the calls may not, so those go ahead if it is slow or away. */
  private followUpInTime(items: unknown[], actor: Actor): Promise<string[] | null> {
    const applied = this.followUp(items, actor).catch(() => null);
    return Promise.race([applied, sleep(FOLLOW_UP_PATIENCE_MS, null, { ref: false })]);
  }

  /** Those of one receipt in order. It rejects for a failure that a retry may mend. */
  private async followUp(items: unknown[], actor: Actor): Promise<string[]> {
    const faults: string[] = [];
    const lastByReceipt = new Map<string, Promise<unknown>>();
    const note = (error: unknown): void => {
      if (!(error instanceof Problem) || error.status >= 500) throw error;
      faults.push(error.message);
    };
    for (const item of items) {
      const { data, error } = followUpSchema.safeParse(item);
      if (!data) {
        faults.push(`a follow-up cannot be read: ${error.issues[0]!.message}`);
        continue;
      }
      const apply = (): Promise<void> =>
        data.action === 'settle'
          ? this.receipts.settle(data, actor)
          : this.receipts[data.action](data.receipt, actor);
      const earlier = lastByReceipt.get(data.receipt) ?? Promise.resolve();
      lastByReceipt.set(data.receipt, earlier.then(apply).catch(note));
    }
    await Promise.all(lastByReceipt.values());
    return faults;
  }

  private async decide(
    item: unknown,
    declared: Map<string, Declared>,
    mayWait: boolean,
    actor: Actor,
    response: ServerResponse,
  ): Promise<BatchResult> {
    const call = parseOrRefuse(batchCallSchema, item, 'call');
    const limits = limitsOf(call);
    for (const limit of limits) this.followCode(limit, declared.get(limit.policy));
    const canWait = call.horizonMs === undefined && call.maxWait !== 0;
    if (canWait && !mayWait && limits.some(({ policy }) => this.waits(policy)))
      return { couldWait: true };

    const checked = await this.checks.check(call, actor);
    const decision =
      checked instanceof PendingDecision ? await unlessLeft(checked, response) : checked;
    if (!decision) return { status: 408, detail: 'The caller has left' };
    const timing = decision.timing();
    if (!decision.allowed) return { ...decision, timing };
    return { ...decision, timing, receipt: this.signer.issue(decision), held: decision.held };
  }

  /** The two things in which an SDK follows its code, and not the server. */
  private followCode(limit: CheckLimit, code: Declared | undefined): void {
    const policy = this.catalog.state.get(limit.policy)?.policy;
    if (!code || !policy) return;
    if (leaksKeys(code, policy)) {
      throw Problem.conflict(
        `the keys of "${policy.name}" are secret, but its overrides by prefix keep the server from hashing them`,
      );
    }
    if (typeof limit.cost !== 'string' || Object.hasOwn(policy.costs, limit.cost)) return;
    const tokens = (code['costs'] as Record<string, unknown> | undefined)?.[limit.cost];
    if (typeof tokens === 'number') limit.cost = tokens;
  }

  private waits(name: string): boolean {
    const policy = this.catalog.state.get(name)?.policy;
    if (policy?.whenEmpty === 'wait' && policy.mode === 'enforce') return true;
    return policy?.parent !== undefined && this.waits(policy.parent.policy);
  }

  private newsFor({ declared, versions }: BatchRequest): BatchReply['policies'] {
    const { state } = this.catalog;
    return state.withParents(declared.map(({ name }) => name)).flatMap((name) => {
      const { policy, changedVersion: version } = state.require(name);
      return versions[name] === version ? [] : { version, policy };
    });
  }
}

function leaksKeys(code: Declared, server: Policy): boolean {
  return code['secretKeys'] === true && !server.secretKeys;
}

function asResult(error: unknown): BatchResult {
  if (error instanceof Problem) return { status: error.status, detail: error.message };
  throw error;
}
