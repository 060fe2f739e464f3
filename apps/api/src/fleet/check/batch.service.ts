import { Injectable } from '@nestjs/common';
import {
  batchCallSchema,
  followUpSchema,
  limitsOf,
  policySchema,
  readKnownPart,
  repeatedRejectionSchema,
  type BatchReply,
  type BatchRequest,
  type BatchResult,
  type CheckLimit,
  type FollowUp,
  type Policy,
} from '@spillway/contracts';
import type { Decision } from '@spillway/engine';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { mayUsePolicy, type Actor } from '../../access';
import { parseOrRefuse, Problem } from '../../platform';
import { PolicyCatalog, PolicyDeclarations } from '../../policies';
import type { Caller } from './caller';
import { CheckService } from './check.service';
import { decisionJson } from './decision-json';
import { OfflineCalls } from './offline-calls';
import { ReceiptSigner } from './receipt-signer';
import { ReceiptsService } from './receipts.service';

const FOLLOW_UP_PATIENCE_MS = 200;

const compiledCallSchema = z.compile(batchCallSchema);
const COULD_WAIT = JSON.stringify({ couldWait: true } satisfies BatchResult);

type Declared = BatchRequest['declared'][number];

/** The server's side of the remote limiter. It keeps nothing between batches. */
@Injectable()
export class BatchService {
  constructor(
    private readonly checks: CheckService,
    private readonly signer: ReceiptSigner,
    private readonly receipts: ReceiptsService,
    private readonly offline: OfflineCalls,
    private readonly catalog: PolicyCatalog,
    private readonly declarations: PolicyDeclarations,
  ) {}

  /** Resolves with a `BatchReply` as JSON. */
  async answer(given: BatchRequest, caller: Caller): Promise<string> {
    // A policy that the token may not use fails only its own calls.
    const usable = given.declared.filter(({ name }) => mayUsePolicy(caller.actor, name));
    const batch = { ...given, declared: usable };
    await this.declare(batch, caller.actor);
    const faults =
      batch.followUps.length === 0 ? [] : await this.followUpInTime(batch.followUps, caller);
    for (const item of batch.repeatedRejections) {
      const rejection = repeatedRejectionSchema.safeParse(item).data;
      if (rejection) this.offline.countRejections(rejection, caller);
    }

    const declared = new Map(batch.declared.map((policy) => [policy.name, policy]));
    const decided = batch.calls.map((call) => {
      try {
        return this.decide(call, declared, batch.mayWait, caller);
      } catch (error) {
        return failureJson(error);
      }
    });
    const results = decided.some((each) => typeof each !== 'string')
      ? await Promise.all(decided.map((each) => Promise.resolve(each)))
      : decided;
    const rest = { policies: this.changedPolicies(batch), faults };
    return `{"results":[${results.join()}],${JSON.stringify(rest).slice(1)}`;
  }

  /** Nearly every batch declares only what the server has, so that is not even read. */
  private async declare({ declared, service }: BatchRequest, actor: Actor): Promise<void> {
    const policies = declared.flatMap((input): Policy[] => {
      const known = this.catalog.state.get(input.name)?.policy;
      if (known) return wantsSecretKeys(input, known) ? [{ ...known, secretKeys: true }] : [];
      const { value, fault } = readKnownPart(policySchema, input);
      if (value) return [value];
      throw new Problem(400, `policy "${input.name}": ${fault}`);
    });
    if (policies.length > 0) await this.declarations.declare(policies, actor, service);
  }

  /** They need the database, and the calls may not, so those go ahead if it is slow or away. */
  private followUpInTime(items: unknown[], caller: Caller): Promise<string[] | null> {
    const applied = this.followUp(items, caller).catch(() => null);
    return Promise.race([applied, sleep(FOLLOW_UP_PATIENCE_MS, null, { ref: false })]);
  }

  /** It rejects for a failure that a retry may mend. */
  private async followUp(items: unknown[], caller: Caller): Promise<string[]> {
    const faults: string[] = [];
    const applied = items.map(async (item) => {
      try {
        await this.apply(parseOrRefuse(followUpSchema, item, 'follow-up'), caller);
      } catch (error) {
        if (!(error instanceof Problem) || error.status >= 500) throw error;
        faults.push(error.message);
      }
    });
    await Promise.all(applied);
    return faults;
  }

  private apply(followUp: FollowUp, caller: Caller): Promise<void> {
    if (followUp.action === 'charge') return this.offline.chargeAdmissions(followUp, caller);
    if (followUp.action === 'settle') return this.receipts.settle(followUp, caller);
    return this.receipts[followUp.action](followUp.receipt, caller);
  }

  /** A `BatchResult` as JSON. */
  private decide(
    item: unknown,
    declared: Map<string, Declared>,
    mayWait: boolean,
    caller: Caller,
  ): string | Promise<string> {
    const call = parseOrRefuse(compiledCallSchema, item, 'call');
    const limits = limitsOf(call);
    for (const limit of limits) this.useCostFromCode(limit, declared);
    // As in the SDK, only code that declares `maxConcurrent` can be counted on to release.
    if (!limits.some(({ policy }) => this.declaresSlots(policy, declared))) call.hold = 0;
    const canWait = call.horizonMs === undefined && call.maxWait !== 0;
    if (canWait && !mayWait && limits.some(({ policy }) => this.waits(policy))) return COULD_WAIT;
    const checked = this.checks.checkForReceipt(call, caller);
    if (checked instanceof Promise) return checked.then(this.resultJson, failureJson);
    return this.resultJson(checked);
  }

  private readonly resultJson = (decision: Decision | undefined): string => {
    if (!decision) return failureJson(new Problem(408, 'The caller has left'));
    const { windowMs, fullMs, nextTokenMs, enforced } = decision.timing();
    let more = `,"timing":[${windowMs},${fullMs},${nextTokenMs},${enforced}]`;
    if ('delayMs' in decision && 'startAt' in decision)
      more += `,"delayMs":${decision.delayMs},"startAt":${decision.startAt}`;
    const receipt = decision.allowed ? this.signer.issue(decision) : undefined;
    return decisionJson(decision, receipt, more);
  };

  /** As in the SDK, a named cost that the server lacks keeps the weight that the code gave it. */
  private useCostFromCode(limit: CheckLimit, declared: Map<string, Declared>): void {
    if (typeof limit.cost !== 'string') return;
    const policy = this.catalog.state.get(limit.policy)?.policy;
    if (!policy || Object.hasOwn(policy.costs, limit.cost)) return;
    const costs = declared.get(limit.policy)?.['costs'] as Record<string, unknown> | undefined;
    const tokens = costs?.[limit.cost];
    if (typeof tokens === 'number') limit.cost = tokens;
  }

  private declaresSlots(name: string, declared: Map<string, Declared>): boolean {
    if (declared.get(name)?.['maxConcurrent'] !== undefined) return true;
    const parent = this.catalog.state.get(name)?.policy.parent;
    return parent !== undefined && this.declaresSlots(parent.policy, declared);
  }

  private waits(name: string): boolean {
    const policy = this.catalog.state.get(name)?.policy;
    if (policy?.whenEmpty === 'wait' && policy.mode === 'enforce') return true;
    return policy?.parent !== undefined && this.waits(policy.parent.policy);
  }

  private changedPolicies({ declared, versions }: BatchRequest): BatchReply['policies'] {
    const { state } = this.catalog;
    return state.withParents(declared.map(({ name }) => name)).flatMap((name) => {
      const { policy, changedVersion: version } = state.require(name);
      return versions[name] === version ? [] : { version, policy };
    });
  }
}

function wantsSecretKeys(code: Declared, server: Policy): boolean {
  return code['secretKeys'] === true && !server.secretKeys;
}

function failureJson(error: unknown): string {
  if (!(error instanceof Problem)) throw error;
  return JSON.stringify({ status: error.status, detail: error.message } satisfies BatchResult);
}
