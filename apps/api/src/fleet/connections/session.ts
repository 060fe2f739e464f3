import type {
  Answer,
  AskBatch,
  Hello,
  InstanceMessage,
  Leave,
  Renewal,
  PauseRequest,
  Report,
  SlotAnswer,
  SlotAsks,
  Unapplied,
} from '@spillway/contracts';
import { packAnswers, unpackAsks } from '@spillway/contracts';
import { mayUsePolicy, type Actor } from '../../access';
import { Problem, type Logger } from '../../platform';
import type { UsageIntake } from '../../usage';
import { RenewalGate } from '../allowances/renewal-gate';
import type { InstanceRecord } from '../instances/fleet-instance';
import type { FleetRoster } from '../instances/roster';
import { FAILED } from '../ledger/entry-updater';
import type { Ledger } from '../ledger/ledger';
import type { PausesService } from '../pauses/pauses';
import type { SlotLedger } from '../slots/slot-ledger';
import type { HelloHandler } from './hello-handler';
import { HEARTBEAT_MS, type InstanceSocket } from './instance-socket';
import { readMessage } from './read-message';
import { FRAMES_LOST, ConnectionRefused, toRefusal } from './connection-refused';
import { ReportInbox, startsAsReport } from './report-inbox';
import type { SyncFrames } from './sync-frames';
import { SyncOutbox } from './sync-outbox';
import type { SendScheduler } from './send-scheduler';

const HEARTBEATS_TO_SAY_HELLO = 5;
/** While this many asks wait for the store, no more are read. */
const MAX_UNANSWERED_ASKS = 5000;
const MAX_EARLY_FRAMES = 100;

export interface SessionServices {
  readonly helloHandler: HelloHandler;
  readonly intake: UsageIntake;
  readonly ledger: Ledger;
  readonly logger: Logger;
  readonly pauses: PausesService;
  readonly roster: FleetRoster;
  readonly scheduler: SendScheduler;
  readonly slots: SlotLedger;
  /** The instance has said hello, and its policies exist. */
  joined(session: InstanceSession): void;
  refused(kind: ConnectionRefused['kind']): void;
}

/** One instance's connection, from its hello to its end. */
export class InstanceSession {
  /** Set once it has joined. */
  instance: InstanceRecord | undefined;
  /** The policies that it is told of: those it declares, and their parents. */
  followed: ReadonlySet<string> = new Set();
  /** It may yet return leases of, and report on, a policy that was a parent a moment ago. */
  private readonly everFollowed = new Set<string>();
  private readonly outbox: SyncOutbox;
  private readonly reports: ReportInbox;
  private readonly renewals = new RenewalGate(
    () => this.instance!.behindSinceMs !== null,
    (message) => this.passToKeeper(message),
  );
  /** What came after the hello while its policies were being declared. */
  private early: Buffer[] | undefined;
  private received = 0;
  private heartbeats = 0;
  private unansweredAsks = 0;
  private sentVersion = 0;

  constructor(
    readonly connection: InstanceSocket,
    private readonly actor: Actor,
    private readonly services: SessionServices,
  ) {
    this.outbox = new SyncOutbox(connection, services.scheduler);
    this.reports = new ReportInbox(services.scheduler, {
      store: (report) => this.store(report),
      acknowledge: (seq) => connection.send({ type: 'reported', seq }),
      fail: (error) => this.end(error),
    });
  }

  /** A process that exits writes its last asks and reports as it goes, and they count all the same. */
  receive(frame: Buffer): void {
    if (this.connection.isDismissed) return;
    this.connection.heard();
    try {
      if (this.early) return this.keepEarly(this.early, frame);
      if (this.instance && startsAsReport(frame)) this.reports.add(frame);
      else this.handle(readMessage(frame), frame);
      this.received++;
    } catch (error) {
      this.end(error);
    }
  }

  beat(): void {
    try {
      this.connection.beat();
      this.outbox.beat();
      if (!this.instance && !this.early && ++this.heartbeats > HEARTBEATS_TO_SAY_HELLO) {
        throw new ConnectionRefused('badMessage', 'No hello came');
      }
    } catch (error) {
      this.end(error);
    }
  }

  follow(policies: string[]): void {
    this.followed = new Set(policies);
    for (const policy of policies) this.everFollowed.add(policy);
    this.connection.send({
      type: 'pauses',
      pauses: this.services.pauses.of(policies),
      whole: true,
    });
  }

  sync(frames: SyncFrames): void {
    this.sentVersion = frames.version;
    this.outbox.add(frames);
    this.instance!.behindSinceMs ??= Date.now();
  }

  end(error: unknown): void {
    const refusal = toRefusal(error);
    const wasOpen = this.connection.isOpen;
    this.connection.close(refusal);
    if (!wasOpen) return;
    const { id, service } = this.instance ?? {};
    const about = { instance: id, service, token: this.actor.name };
    if (refusal.kind === 'serverError') {
      this.services.logger.error({ ...about, err: error }, 'A connection failed');
    } else if (refusal.kind !== 'goingAway') {
      this.services.logger.warn({ ...about, reason: refusal.message }, 'Closed a connection');
    }
    this.services.refused(refusal.kind);
  }

  private handle(message: InstanceMessage | undefined, frame: Buffer): void {
    const { instance, connection } = this;
    if (!message) return;
    if (message.type === 'ping') {
      const { clockMs, sent = 0 } = message;
      if (sent > this.received) throw FRAMES_LOST;
      return connection.send({
        type: 'pong',
        clockMs,
        serverTimeMs: Date.now(),
        sent: connection.sent,
      });
    }
    if ((message.type === 'hello') === (instance !== undefined)) {
      throw new ConnectionRefused('badMessage', 'A hello comes first, and once');
    }
    switch (message.type) {
      case 'hello':
        return void this.greet(message).catch((error: unknown) => this.end(error));
      case 'ask':
        return this.ask(message);
      case 'renew':
      case 'leave':
        return this.renewals.receive(message);
      case 'slot-asks':
        return this.askForSlots(message);
      case 'pause':
        return this.pause(message);
      case 'report':
        return this.reports.add(frame);
      case 'applied':
        return this.applied(instance!, message.version, message.except);
    }
  }

  private async greet(hello: Hello): Promise<void> {
    const { helloHandler, roster, joined } = this.services;
    const early: Buffer[] = (this.early = []);
    this.connection.setBusy(true);
    const { policies, notCreated } = await helloHandler.declare(hello, this.actor);
    this.early = undefined;
    this.connection.setBusy(false);
    if (!this.connection.isOpen) return;

    this.connection.send({
      type: 'welcome',
      heartbeatMs: HEARTBEAT_MS,
      serverTimeMs: Date.now(),
      notCreated,
    });
    this.reports.lastSeq = hello.reported;
    this.instance = roster.join(hello, policies, this.actor);
    this.instance.notCreated = notCreated;
    joined(this);
    for (const frame of early) this.receive(frame);
  }

  private keepEarly(early: Buffer[], frame: Buffer): void {
    if (early.push(frame) > MAX_EARLY_FRAMES) {
      throw new ConnectionRefused('overloaded', 'Too many messages came before the welcome');
    }
  }

  private applied(instance: InstanceRecord, version: number, except: Unapplied[] = []): void {
    if (version > this.sentVersion)
      throw new ConnectionRefused('badMessage', 'version: was never sent');
    instance.appliedVersion = version;
    instance.unapplied = except;
    if (except.length > 0) instance.behindSinceMs ??= Date.now();
    else instance.behindSinceMs = version === this.sentVersion ? null : Date.now();
    this.services.roster.changed(instance);
    this.renewals.review();
  }

  private passToKeeper(message: Renewal | Leave): void {
    if (message.type === 'renew') {
      message.policies &&= message.policies.filter((policy) => this.followed.has(policy));
    }
    this.services.ledger.allowances.receive(this.instance!.id, message);
  }

  private ask(batch: AskBatch): void {
    const { seq } = batch;
    const asks = unpackAsks(batch.asks);
    const allowed = this.actor.policies ? asks.filter(({ policy }) => this.mayUse(policy)) : asks;
    const reply = (answers: Answer[]): void => {
      let next = 0;
      if (allowed.length < asks.length) {
        answers = asks.map((ask) => (ask === allowed[next] ? answers[next++]! : FAILED));
      }
      if (asks.length > batch.asks.length) answers = packAnswers(answers);
      this.connection.send({ type: 'answer', seq, answers });
    };
    const answers = this.services.ledger.answer(this.instance!.id, { ...batch, asks: allowed });
    if (Array.isArray(answers)) return reply(answers);

    const count = (change: number): void =>
      this.connection.setBusy((this.unansweredAsks += change) > MAX_UNANSWERED_ASKS);
    count(asks.length);
    answers
      .then(reply)
      .catch((error: unknown) => this.end(error))
      .finally(() => count(-asks.length));
  }

  private askForSlots({ asks }: SlotAsks): void {
    const allowed = asks.filter(({ policy }) => this.mayUse(policy));
    const answers = asks.flatMap(({ policy, id }): SlotAnswer[] =>
      this.mayUse(policy) ? [] : [[id, 'failed']],
    );
    if (answers.length > 0) this.connection.send({ type: 'slot-answers', answers });
    // An instance's slots last only while it renews them.
    for (const ask of allowed) ask.forMs = undefined;
    void this.services.slots.submit(this.instance!.id, allowed);
  }

  private pause({ seq, policy, key, forMs }: PauseRequest): void {
    const acknowledge = (refused?: string): void =>
      this.connection.send({ type: 'pauses', pauses: [], acknowledged: seq, refused });
    // A parent is not enough: pausing it would stop other services' policies.
    if (!this.instance!.declared.includes(policy))
      return acknowledge(`"${policy}" is not declared`);
    this.services.pauses.pause(policy, key, forMs).then(
      () => acknowledge(),
      // If the database is away, the instance sends it again.
      (error: unknown) => error instanceof Problem && acknowledge(error.message),
    );
  }

  private store(report: Report): Promise<void> {
    report.frames = report.frames.filter(({ policy }) => this.mayUse(policy));
    return this.services.intake.accept(this.instance!, report).catch(() => {
      throw new ConnectionRefused('overloaded', 'The server cannot take reports at the moment');
    });
  }

  private mayUse(policy: string): boolean {
    return this.everFollowed.has(policy) || mayUsePolicy(this.actor, policy);
  }
}
