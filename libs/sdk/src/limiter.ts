import { toMicroseconds } from '@spillway/bucket';
import { spanMsSchema, type Edit } from '@spillway/contracts';
import * as digests from '@spillway/contracts/keys';
import {
  Engine,
  PendingDecision,
  type CallOptions,
  type LimitRequest,
  type LivePolicy,
  type PolicySet,
} from '@spillway/engine';
import { LeaseHolder } from '@spillway/lease';
import { SlotHolder, later } from '@spillway/lease/slots';
import { LeaseTimer } from '@spillway/lease/timer';
import { checkOptions, checkRequest, checkTakeAllOptions } from './call-options';
import { Clock } from './clock';
import { FirstSync } from './connection/first-sync';
import { ServerConnection } from './connection/server-connection';
import { CallsInProgress } from './pending-calls';
import { hashingOverrides, removingOverride, settingOverrides } from './standalone-edits';
import { parse, readHorizonUs, readPolicy, readSettings, type Settings } from './settings';
import type { Decision, Reservation } from './types/decision';
import type {
  ChargeOptions,
  Limiter,
  LimiterOptions,
  ReserveOptions,
  TakeOptions,
  TakeRequest,
} from './types/limiter';
import type { Override, PolicyDeclaration } from './types/policy';
import type { LimiterStats, LimiterStatus } from './types/stats';
import { Reporter } from './usage/reporter';
import { statsOf } from './usage/stats';

const MAX_REQUESTS = 100;

export function createLimiter<Name extends string>(options: LimiterOptions<Name>): Limiter<Name> {
  return new EmbeddedLimiter(readSettings(options));
}

class EmbeddedLimiter implements Limiter {
  private readonly service: string;
  private readonly policies: PolicySet;
  private readonly engine: Engine;
  private readonly pending: CallsInProgress;
  private readonly firstSync: FirstSync;
  private readonly reporter: Reporter | undefined;
  private readonly wakeUp: LeaseTimer | undefined;
  private readonly connection: ServerConnection | undefined;
  private closing: Promise<void> | undefined;
  private hasWarnedOfLateUse = false;

  constructor(settings: Settings) {
    const { socketUrl, maxKeys, timeoutMs, logger } = settings;
    const clock = new Clock(settings.now, socketUrl !== undefined);
    const reporter = socketUrl && new Reporter(clock, settings.maxBufferedRows, logger);
    const wakeUp = socketUrl && new LeaseTimer(clock, () => holder?.tick(clock.nowUs()));
    const holder: LeaseHolder | undefined =
      wakeUp &&
      new LeaseHolder({
        timeoutUs: toMicroseconds(timeoutMs),
        maxKeys,
        seeksAllowances: true,
        send: (message) => this.connection?.send(message),
        wakeAt: (atUs) => wakeUp.set(atUs),
      });
    const slots =
      socketUrl &&
      new SlotHolder({ timeoutMs, later, send: (asks) => this.connection?.send(asks) });
    const firstSync = new FirstSync(socketUrl !== undefined, timeoutMs, settings.readyTimeoutMs);
    this.engine = new Engine({
      clock,
      timers: globalThis,
      digests,
      declared: settings.policies,
      maxKeys,
      holder,
      fleetSlots: slots,
      onFrame: reporter?.add.bind(reporter),
      startupHold: firstSync,
      onUseAfterStop: () => this.warnOfLateUse(logger),
    });
    const { policies } = this.engine;
    this.service = settings.service;
    this.policies = policies;
    this.firstSync = firstSync;
    this.reporter = reporter;
    this.wakeUp = wakeUp;
    this.pending = new CallsInProgress(socketUrl !== undefined);
    if (socketUrl && holder && slots && reporter) {
      this.connection = new ServerConnection(socketUrl, {
        settings,
        clock,
        policies,
        engine: this.engine,
        holder,
        slots,
        reporter,
        firstSync,
      });
    } else logger.info('standalone: no url is set, so limits hold in this process alone');
  }

  get status(): LimiterStatus {
    return this.connection?.status ?? 'standalone';
  }

  ready(): Promise<void> {
    return this.firstSync.ready();
  }

  takeNow(name: string, key: string, options?: ChargeOptions): Decision | undefined {
    if (options !== undefined) checkOptions('takeNow', name, key, options);
    return this.engine.takeNow(this.policies.declared(name), key, options);
  }

  take(name: string, key: string, options?: TakeOptions): Promise<Decision> {
    try {
      if (options !== undefined) checkOptions('take', name, key, options);
      options?.signal?.throwIfAborted();
      const taken = this.engine.take(this.policies.declared(name), key, options);
      if (taken instanceof PendingDecision) return this.pending.watch(taken, options?.signal);
      // Reading a field tells V8 the object's shape, and so spares it the search for a `then`.
      void taken.allowed;
      return Promise.resolve(taken);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async takeAll(requests: readonly TakeRequest[], options?: TakeOptions): Promise<Decision> {
    if (!Array.isArray(requests) || requests.length === 0 || requests.length > MAX_REQUESTS) {
      throw new TypeError(`Spillway: takeAll needs an array of 1 to ${MAX_REQUESTS} requests`);
    }
    if (options !== undefined) checkTakeAllOptions(options);
    const known = requests.map((request: TakeRequest) => {
      checkRequest(request);
      return { policy: this.policies.declared(request.policy), key: request.key, options: request };
    });
    return this.decide(known, options ?? undefined, options?.signal);
  }

  async reserve(name: string, key: string, options?: ReserveOptions): Promise<Reservation> {
    if (options !== undefined) checkOptions('reserve', name, key, options);
    const policy = this.policies.declared(name);
    const horizonUs =
      options?.horizon === undefined ? policy.maxWaitUs : readHorizonUs(options.horizon);
    return this.decide([{ policy, key, options }], { horizonUs }, options?.signal) as
      Reservation | Promise<Reservation>;
  }

  private decide(
    requests: LimitRequest[],
    options: CallOptions | undefined,
    signal: AbortSignal | undefined,
  ): Decision | Promise<Decision> {
    signal?.throwIfAborted();
    const taken = this.engine.takeAll(requests, options);
    return taken instanceof PendingDecision ? this.pending.watch(taken, signal) : taken;
  }

  async pause(name: string, key: string, duration: number | string): Promise<void> {
    const storedKey = this.keyOf(name, key);
    const forMs = parse('the duration of a pause', spanMsSchema, duration);
    if (forMs === 0) return;
    this.engine.pause(name, storedKey, forMs);
    await this.connection?.pauses.share(name, storedKey, forMs);
  }

  markKeysSecret(name: string): void {
    const policy = this.policies.declared(name);
    if (policy.declared!.secretKeys) return;
    policy.markKeysSecret();
    if (this.connection) this.connection.redeclare();
    else this.policies.apply([hashingOverrides(policy)]);
  }

  keyOf(name: string, key: string): string {
    return this.policies.declared(name).keys.fromCaller(key);
  }

  stats(): LimiterStats {
    return {
      service: this.service,
      status: this.status,
      bufferedRows: this.reporter?.bufferedRows ?? 0,
      policies: this.policies.all().map(statsOf),
    };
  }

  updatePolicy(name: string, change: Partial<PolicyDeclaration>): void {
    this.edit(name, ({ current }) => {
      const policy = readPolicy(name, { ...current, ...change });
      this.policies.checkParents(policy);
      return { op: 'policy', policy };
    });
    if (change.secretKeys) this.edit(name, hashingOverrides);
  }

  setOverrides(name: string, overrides: readonly Override[]): void {
    this.edit(name, (policy) => settingOverrides(policy, overrides));
  }

  removeOverride(name: string, override: Pick<Override, 'key' | 'match'>): void {
    this.edit(name, (policy) => removingOverride(policy, override));
  }

  private edit(name: string, editOf: (policy: LivePolicy) => Edit): void {
    if (this.connection) {
      throw new Error('Spillway: this limiter has a server, so change its policies there');
    }
    this.policies.apply([editOf(this.policies.declared(name))]);
  }

  close(): Promise<void> {
    return (this.closing ??= this.shutDown());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private warnOfLateUse(logger: Settings['logger']): void {
    if (!this.connection || this.hasWarnedOfLateUse) return;
    this.hasWarnedOfLateUse = true;
    logger.warn('a call was made or settled after close(), so the server will not hear of it');
  }

  private async shutDown(): Promise<void> {
    this.engine.endWaiting();
    await this.connection?.close();
    this.wakeUp?.stop();
    this.engine.stop();
    this.pending.stop();
  }
}
