import {
  packAnswers,
  unpackAsks,
  type Answer,
  type AskBatch,
  type Hello,
  type InstanceMessage,
  type Report,
} from '@spillway/contracts';
import { assertMayUsePolicy, mayUsePolicy, type Actor } from '../../access';
import { Problem, isDatabaseUnavailable, type Logger } from '../../platform';
import type { PolicyDeclarations } from '../../policies';
import type { UsageIntake } from '../../usage';
import type { MemberRecord } from '../instances/member';
import type { FleetRoster } from '../instances/roster';
import { FAILED } from '../ledger/bookkeeper';
import type { Ledger } from '../ledger/ledger';
import { HEARTBEAT_MS, type Link } from './link';
import { readMessage } from './read-message';
import { Refusal } from './refusal';
import { ReportInbox, startsAsReport } from './report-inbox';
import type { SyncFrames } from './sync-frames';
import { SyncOutbox } from './sync-outbox';
import type { SendScheduler } from './send-scheduler';

const HEARTBEATS_TO_SAY_HELLO = 5;
/** While this many asks wait for the store, no more are read. */
const MOST_UNANSWERED_ASKS = 5000;
const MOST_EARLY_FRAMES = 100;

export interface SessionServices {
  readonly declarations: PolicyDeclarations;
  readonly intake: UsageIntake;
  readonly ledger: Ledger;
  readonly logger: Logger;
  readonly roster: FleetRoster;
  readonly scheduler: SendScheduler;
  /** The instance has said hello, and its policies exist. */
  joined(session: Session): void;
  refused(kind: Refusal['kind']): void;
}

/** One instance's connection, from its hello to its end. */
export class Session {
  /** Set once it has joined. */
  member: MemberRecord | undefined;
  /** The policies that it is told of: those it declares, and their parents. */
  followed: ReadonlySet<string> = new Set();
  /** It may yet return leases of, and report on, a policy that was a parent a moment ago. */
  private readonly everFollowed = new Set<string>();
  private readonly outbox: SyncOutbox;
  private readonly reports: ReportInbox;
  /** What came after the hello while its policies were being declared. */
  private early: Buffer[] | undefined;
  private heartbeats = 0;
  private unansweredAsks = 0;
  private sentVersion = 0;

  constructor(
    readonly link: Link,
    private readonly actor: Actor,
    private readonly services: SessionServices,
  ) {
    this.outbox = new SyncOutbox(link, services.scheduler);
    this.reports = new ReportInbox(services.scheduler, {
      store: (report) => this.store(report),
      acknowledge: (seq) => link.send({ type: 'reported', seq }),
      fail: (error) => this.end(error),
    });
  }

  /** A process that exits writes its last asks and reports as it goes, and they count all the same. */
  receive(frame: Buffer): void {
    if (this.link.isDismissed) return;
    this.link.heard();
    try {
      if (this.early) this.keepEarly(this.early, frame);
      else if (this.member && startsAsReport(frame)) this.reports.add(frame);
      else this.handle(readMessage(frame), frame);
    } catch (error) {
      this.end(error);
    }
  }

  beat(): void {
    try {
      this.link.beat();
      this.outbox.beat();
      if (!this.member && !this.early && ++this.heartbeats > HEARTBEATS_TO_SAY_HELLO) {
        throw new Refusal('badMessage', 'No hello came');
      }
    } catch (error) {
      this.end(error);
    }
  }

  follow(policies: string[]): void {
    this.followed = new Set(policies);
    for (const policy of policies) this.everFollowed.add(policy);
  }

  sync(frames: SyncFrames): void {
    this.sentVersion = frames.version;
    this.outbox.add(frames);
    this.member!.behindSinceMs ??= Date.now();
  }

  end(error: unknown): void {
    const refusal = toRefusal(error);
    const wasOpen = this.link.isOpen;
    this.link.close(refusal);
    if (!wasOpen) return;
    const { id, service } = this.member ?? {};
    const about = { instance: id, service, token: this.actor.name };
    if (refusal.kind === 'serverError') {
      this.services.logger.error({ ...about, err: error }, 'A connection failed');
    } else if (refusal.kind !== 'goingAway') {
      this.services.logger.warn({ ...about, reason: refusal.message }, 'Closed a connection');
    }
    this.services.refused(refusal.kind);
  }

  private handle(message: InstanceMessage, frame: Buffer): void {
    const { member } = this;
    if (message.type === 'ping') {
      return this.link.send({ type: 'pong', clockMs: message.clockMs, serverTimeMs: Date.now() });
    }
    if ((message.type === 'hello') === (member !== undefined)) {
      throw new Refusal('badMessage', 'A hello comes first, and once');
    }
    switch (message.type) {
      case 'hello':
        return void this.greet(message).catch((error: unknown) => this.end(error));
      case 'ask':
        return this.ask(unpackAsks(message));
      case 'report':
        return this.reports.add(frame);
      case 'applied':
        return this.applied(member!, message.version);
    }
  }

  private async greet(hello: Hello): Promise<void> {
    const { declarations, roster, joined } = this.services;
    for (const { name } of hello.policies) assertMayUsePolicy(this.actor, name);
    const early: Buffer[] = (this.early = []);
    this.link.setBusy(true);
    await declarations.declare(hello.policies, this.actor, hello.service);
    this.early = undefined;
    this.link.setBusy(false);
    if (!this.link.isOpen) return;

    this.link.send({ type: 'welcome', heartbeatMs: HEARTBEAT_MS, serverTimeMs: Date.now() });
    this.member = roster.join(hello, this.actor);
    joined(this);
    for (const frame of early) this.receive(frame);
  }

  private keepEarly(early: Buffer[], frame: Buffer): void {
    if (early.push(frame) > MOST_EARLY_FRAMES) {
      throw new Refusal('overloaded', 'Too many messages came before the welcome');
    }
  }

  private applied(member: MemberRecord, version: number): void {
    if (version > this.sentVersion) throw new Refusal('badMessage', 'version: was never sent');
    member.appliedVersion = version;
    member.behindSinceMs = version === this.sentVersion ? null : Date.now();
    this.services.roster.changed(member);
  }

  private ask(batch: AskBatch): void {
    const { seq, asks } = batch;
    const allowed = this.actor.policies ? asks.filter(({ policy }) => this.mayUse(policy)) : asks;
    const reply = (answers: Answer[]): void => {
      let next = 0;
      if (allowed.length < asks.length) {
        answers = asks.map((ask) => (ask === allowed[next] ? answers[next++]! : FAILED));
      }
      this.link.send(packAnswers({ type: 'answer', seq, answers }));
    };
    const answers = this.services.ledger.answer(this.member!.id, { ...batch, asks: allowed });
    if (Array.isArray(answers)) return reply(answers);

    const count = (change: number): void =>
      this.link.setBusy((this.unansweredAsks += change) > MOST_UNANSWERED_ASKS);
    count(asks.length);
    answers
      .then(reply)
      .catch((error: unknown) => this.end(error))
      .finally(() => count(-asks.length));
  }

  private store(report: Report): Promise<void> {
    report.frames = report.frames.filter(({ policy }) => this.mayUse(policy));
    return this.services.intake.accept(this.member!, report).catch(() => {
      throw new Refusal('overloaded', 'The server cannot take reports at the moment');
    });
  }

  private mayUse(policy: string): boolean {
    return this.everFollowed.has(policy) || mayUsePolicy(this.actor, policy);
  }
}

function toRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof Problem && error.status < 500) {
    return new Refusal(error.status === 403 ? 'forbidden' : 'badMessage', error.message);
  }
  if (error instanceof Problem) return new Refusal('overloaded', error.message);
  return isDatabaseUnavailable(error)
    ? new Refusal('overloaded', 'The database is out of reach')
    : new Refusal('serverError', 'The server failed; its log says why');
}
