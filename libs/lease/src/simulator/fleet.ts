import type { LimitTerms } from '@spillway/bucket';
import {
  holderMessageSchema,
  ledgerMessageSchema,
  type HolderMessage,
  type LedgerMessage,
  type Policy,
} from '@spillway/contracts';
import { z } from 'zod';
import { SimulatedInstance, type SimulatedCall } from './instance';
import { SimulatedConnection } from './connection';
import { Random } from './random';
import { Replicas } from './replicas';
import { PARENT_POLICY, POLICY, SimulatedServer, type SimulatedLedger } from './server';
import { EventQueue } from './event-queue';

export interface FleetOptions {
  readonly instances: number;
  readonly limit: LimitTerms;
  /** The limit of calls that name the plan `PLAN`. */
  readonly plan?: LimitTerms | undefined;
  /** Every call also charges one bucket with this limit. */
  readonly parent?: LimitTerms | undefined;
  readonly onOutage?: Policy['onOutage'];
  /** False for instances that hold only leases, as the server does for /check. */
  readonly allowances?: boolean;
  /** More than one share a store, and reach the keeper by broadcast. */
  readonly replicas?: number;
  /** The mean delay each way; each message's is within a fifth of it. */
  readonly delayUs?: number;
  /** The most that an instance's clock runs fast or slow, as a fraction. */
  readonly drift?: number;
  readonly seed?: number;
  /** A ledger in place of the real one, to plant a fault. */
  readonly ledger?: SimulatedLedger | undefined;
  /** Builds on each instance before it connects. The limit is then never changed. */
  readonly embed?: (instance: SimulatedInstance) => void;
}

export const PLAN = 'plan';
export const DEFAULT_DELAY_US = 1000;
const [TO_LEDGER, TO_HOLDER] = [z.compile(holderMessageSchema), z.compile(ledgerMessageSchema)];
/** How long a closing instance or server waits for its last answers. */
const CLOSING_US = 1e6;
const KEEPER_CLOSING_US = 300_000;

/** A server, its instances and the network between them, with the faults that can befall each. */
export class SimulatedFleet {
  readonly timeline = new EventQueue();
  readonly replicas: Replicas;
  readonly server: SimulatedServer;
  readonly instances: SimulatedInstance[] = [];
  readonly calls: SimulatedCall[] = [];
  /** Each limit that the server has had, and when each instance began to use it. */
  readonly limits: { fromUs: number; limit: LimitTerms }[];
  readonly adoptions: { atUs: number; instance: SimulatedInstance; limit: LimitTerms }[] = [];
  /** Tokens that a killed server forgot. */
  readonly forgotten: { atUs: number; tokens: number }[] = [];
  /** Something has been cut, delayed, frozen or killed. */
  hasHadFaults = false;
  /** Hears each message as it is sent. */
  listener:
    ((instance: SimulatedInstance, message: HolderMessage | LedgerMessage) => void) | undefined;
  private readonly random: Random;
  private readonly byId = new Map<string, SimulatedInstance>();

  constructor(readonly options: FleetOptions) {
    const { timeline } = this;
    this.random = new Random(options.seed ?? 1);
    this.limits = [{ fromUs: 0, limit: options.limit }];
    this.replicas = new Replicas(options.replicas ?? 1, timeline, this.random);
    this.server = new SimulatedServer(
      {
        timeline,
        replicas: this.replicas,
        push: (holder, message) => this.deliver(this.byId.get(holder)!, message),
        applied: (holder, seq, ask) => this.byId.get(holder)!.applied(seq, ask),
      },
      options.ledger,
    );
    this.server.setLimit(POLICY, options.limit);
    if (options.parent) this.server.setLimit(PARENT_POLICY, options.parent);
    if (options.plan) this.server.setPlan(PLAN, options.plan);
    for (let index = 0; index < options.instances; index++) this.launch(index, options.instances);
  }

  get limit(): LimitTerms {
    return this.limits.at(-1)!.limit;
  }

  /** Lets the instances that have just started get their allowances. */
  settleIn(): void {
    this.timeline.runFor(10 * (this.options.delayUs ?? DEFAULT_DELAY_US) + 50_000);
  }

  /** Makes a call on an instance now. A paused process takes none. */
  call(index: number, key = 'key', cost = 1, willWait = false, plan?: string): SimulatedCall {
    const instance = this.instances[index % this.instances.length]!;
    const call: SimulatedCall = { instance, key, cost, plan, startUs: this.timeline.nowUs };
    if (instance.isPaused) return call;
    this.calls.push(call);
    instance.run(() => (willWait ? instance.wait(call) : instance.take(call)));
    return call;
  }

  changeLimit(limit: LimitTerms): void {
    this.limits.push({ fromUs: this.timeline.nowUs, limit });
    for (const instance of this.instances) this.push(instance, () => this.adopt(instance, limit));
    this.server.setLimit(POLICY, limit);
  }

  /** Cuts a connection for `forUs`. A silent cut is noticed only by the time-out, until the reconnect. */
  disconnect(index: number, forUs: number, isSilent = false): void {
    const instance = this.instances[index]!;
    if (!this.cut(instance)) return;
    const notice = (): void => instance.run(() => instance.linkChanged('disconnected'));
    if (!isSilent) notice();
    this.timeline.after(forUs, () => {
      notice();
      this.connect(instance);
    });
  }

  slowDown(index: number, byUs: number, forUs: number): void {
    const { link } = this.instances[index]!;
    if (!link) return;
    this.hasHadFaults = true;
    link.extraDelayUs = byUs;
    this.timeline.after(forUs, () => (link.extraDelayUs = 0));
  }

  pause(index: number, forUs: number): void {
    const instance = this.instances[index]!;
    const { nowUs } = this.timeline;
    this.hasHadFaults = true;
    if (!instance.isPaused) instance.pauses.push([nowUs, Math.ceil(nowUs + forUs)]);
  }

  /** A pause in which the server drops the connection. The instance opens it again as it wakes. */
  freeze(index: number, forUs: number): void {
    const instance = this.instances[index]!;
    this.pause(index, forUs);
    if (!this.cut(instance)) return;
    instance.run(() => {
      instance.linkChanged('reconnecting');
      const handshakeUs = 6 * (this.options.delayUs ?? DEFAULT_DELAY_US);
      this.timeline.after(handshakeUs, () => this.connect(instance));
    });
  }

  join(): void {
    this.launch(this.instances.length, this.instances.length + 1);
    this.tellSize();
  }

  /** An instance ends: killed, or closed as in a deploy. */
  leave(index: number, isClean: boolean): void {
    this.end(this.instances.splice(index, 1)[0]!, isClean);
    this.tellSize();
  }

  replace(index: number, isClean: boolean): void {
    this.end(this.instances[index]!, isClean);
    this.launch(index, this.instances.length);
  }

  /** A clean stop first takes the allowances back. */
  restartServer(downForUs: number, isClean: boolean): void {
    const { server, timeline } = this;
    const giveUpUs = timeline.nowUs + KEEPER_CLOSING_US;
    if (isClean) server.keeper?.stop(timeline.epochUs);
    const stop = (): void => {
      if (!server.isUp) return;
      if (isClean && server.keeper?.isSettled === false && timeline.nowUs < giveUpUs) {
        return timeline.after(5000, stop);
      }
      server.stop(isClean);
      this.forgotten.push({ atUs: timeline.nowUs + downForUs, tokens: server.unstoredTokens });
      for (const instance of this.byId.values()) {
        if (!this.instances.includes(instance)) instance.link?.cut();
      }
      this.instances.forEach((_, index) => this.disconnect(index, downForUs));
      timeline.after(downForUs, () => server.start());
    };
    stop();
  }

  loseStore(forUs: number): void {
    this.hasHadFaults = this.server.isFailing = true;
    this.timeline.after(forUs, () => (this.server.isFailing = false));
  }

  loseKeeper(forUs: number): void {
    this.hasHadFaults = true;
    this.server.loseKeeper(forUs);
  }

  loseBroadcasts(chance: number, forUs: number): void {
    this.hasHadFaults = true;
    this.replicas.loss = chance;
    this.timeline.after(forUs, () => (this.replicas.loss = 0));
  }

  private cut(instance: SimulatedInstance): boolean {
    const { link } = instance;
    link?.cut();
    instance.link = undefined;
    this.hasHadFaults = true;
    return link !== undefined;
  }

  private end(instance: SimulatedInstance, isClean: boolean): void {
    this.hasHadFaults ||= !isClean;
    if (isClean) {
      instance.run(() => {
        instance.cancelWaiters();
        instance.holder.close(instance.nowUs);
      });
    }
    this.timeline.after(isClean ? CLOSING_US : 0, () => (instance.isAlive = false));
  }

  private launch(index: number, fleetSize: number): void {
    const { drift = 0, onOutage = 'share', allowances = true, parent, plan } = this.options;
    const id = `instance-${this.byId.size}`;
    const instance: SimulatedInstance = new SimulatedInstance(id, this.timeline, {
      clock: { offsetUs: this.random.below(1e9), speed: 1 + this.random.between(-drift, drift) },
      seeksAllowances: allowances,
      send: (message) => this.send(instance, message),
    });
    this.byId.set(id, instance);
    this.instances[index] = instance;
    for (const name of [POLICY, PARENT_POLICY]) instance.holder.policy(name).onOutage = onOutage;
    setSize(instance, fleetSize);
    if (parent) instance.setLimit(PARENT_POLICY, parent);
    if (plan) instance.setLimit(PLAN, plan);
    this.adopt(instance, this.limit);
    this.options.embed?.(instance);
    this.connect(instance);
  }

  private connect(instance: SimulatedInstance): void {
    instance.run(() => {
      if (!this.server.isUp) {
        return this.timeline.after(this.random.between(1e4, 2e5), () => this.connect(instance));
      }
      const { delayUs = DEFAULT_DELAY_US } = this.options;
      instance.link = new SimulatedConnection(
        this.timeline,
        () => delayUs * this.random.between(0.8, 1.2),
      );
      this.adopt(instance, this.limit);
      if (this.timeline.nowUs > 0) setSize(instance, this.instances.length);
      instance.linkChanged('connected');
    });
  }

  private tellSize(): void {
    const { length } = this.instances;
    for (const instance of this.instances) this.push(instance, () => setSize(instance, length));
  }

  private adopt(instance: SimulatedInstance, limit: LimitTerms): void {
    instance.setLimit(POLICY, limit);
    this.adoptions.push({ atUs: this.timeline.nowUs, instance, limit });
  }

  private send(instance: SimulatedInstance, message: HolderMessage): void {
    const { link } = instance;
    if (!z.validate(TO_LEDGER, message)) holderMessageSchema.parse(message);
    this.listener?.(instance, message);
    link?.send('up', () =>
      this.server.receive(instance.id, message, (answers) => this.deliver(instance, answers, link)),
    );
  }

  private deliver(instance: SimulatedInstance, message: LedgerMessage, link = instance.link): void {
    if (!z.validate(TO_HOLDER, message)) ledgerMessageSchema.parse(message);
    this.listener?.(instance, message);
    this.push(instance, () => instance.receive(message), link);
  }

  /** From the server, over the instance's connection. */
  push(instance: SimulatedInstance, receive: () => void, link = instance.link): void {
    link?.send('down', () => instance.run(() => instance.link === link && receive()));
  }
}

function setSize({ holder, nowUs }: SimulatedInstance, instances: number): void {
  for (const name of [POLICY, PARENT_POLICY]) holder.policy(name).setInstances(instances, nowUs);
}
