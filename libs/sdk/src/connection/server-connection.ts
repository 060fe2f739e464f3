import {
  PROTOCOL_VERSION,
  packAsks,
  policyDifferences,
  unpackAnswers,
  type Edit,
  type InstanceMessage,
  type Sync,
} from '@spillway/contracts';
import { Snapshot } from '@spillway/engine';
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import packageJson from '../../package.json' with { type: 'json' };
import type { LimiterStatus } from '../types/stats';
import { Shutdown } from './shutdown';
import { EditReader } from './edit-reader';
import type { ConnectionParts } from './connection-parts';
import { PauseRelay } from './pause-relay';
import { readMessage } from './read-message';
import { SnapshotFile } from './snapshot-file';
import { ReconnectingSocket, type Disconnect, type SocketListener } from './socket';

/** An outage logs each of its causes once, and no more than this many. */
const MAX_CAUSES = 10;

/** The limiter's side of the protocol: policies come down, usage goes up, leases go both ways. */
export class ServerConnection implements SocketListener {
  status: LimiterStatus = 'disconnected';
  reportedAtMs = 0;
  readonly pauses: PauseRelay;
  private readonly instanceId = randomUUID();
  private readonly socket: ReconnectingSocket;
  private readonly shutdown: Shutdown;
  private readonly file: SnapshotFile | undefined;
  private readonly editReader: EditReader;
  private snapshot: Snapshot | undefined;
  private edits: Edit[] = [];
  /** Counts of instances, until their policies are here: a parent's comes before its snapshot. */
  private readonly peers = new Map<string, number>();
  private helloSentAtMs = 0;
  private pingSentAtMs: number | undefined;
  private reportedSeq = 0;
  private readonly loggedCauses = new Set<string>();
  private readonly loggedDifferences = new Set<string>();
  private isClosing = false;

  constructor(
    private readonly url: URL,
    private readonly parts: ConnectionParts,
  ) {
    const { settings, policies } = parts;
    this.pauses = new PauseRelay(parts, this);
    this.editReader = new EditReader(settings.logger);
    if (settings.snapshotFile !== undefined) {
      this.file = new SnapshotFile(
        settings.snapshotFile,
        () => policies.toEdits(),
        settings.logger,
      );
      const saved = this.file.read();
      if (saved) policies.replace(new Snapshot().add(saved));
    }
    this.socket = new ReconnectingSocket(url, settings.token, this);
    this.shutdown = new Shutdown(this, this.socket, parts);
  }

  get isConnected(): boolean {
    return this.status === 'connected';
  }

  send(message: InstanceMessage): void {
    if (message.type === 'ask') message = { ...message, asks: packAsks(message.asks) };
    this.socket.send(JSON.stringify(message));
  }

  /** Declarations travel only in the hello. */
  redeclare(): void {
    if (this.socket.open) this.socket.drop("a policy's keys were marked secret after connecting");
  }

  opened(): void {
    const { settings, policies } = this.parts;
    this.helloSentAtMs = performance.now();
    this.send({
      type: 'hello',
      protocol: PROTOCOL_VERSION,
      instanceId: this.instanceId,
      service: settings.service,
      host: hostname().slice(0, 255),
      pid: process.pid,
      sdkVersion: packageJson.version,
      reported: this.reportedSeq,
      policies: policies
        .all()
        .flatMap(({ declared }) => (declared ? policies.stored(declared) : [])),
    });
  }

  heartbeat(): void {
    this.pauses.sendAgain();
    this.pingSentAtMs ??= performance.now();
    this.send({ type: 'ping', clockMs: this.parts.clock.nowUs() / 1000, sent: this.socket.sent });
  }

  received(text: string): void {
    const { settings, clock, holder, reporter } = this.parts;
    const message = readMessage(text);
    if (!message) return;
    switch (message.type) {
      case 'reported':
        this.reportedSeq = message.seq;
        this.reportedAtMs = performance.now();
        return reporter.acknowledge(message.seq);
      case 'snapshot':
      case 'change':
        return this.sync(message);
      case 'welcome':
        this.socket.beatEvery(message.heartbeatMs);
        for (const { policy, reason } of message.notCreated ?? []) {
          settings.logger.error(`the policy "${policy}" is in an outage: ${reason}`);
        }
        return this.learnTime(message.serverTimeMs, this.helloSentAtMs);
      case 'pong':
        if ((message.sent ?? 0) > this.socket.received) return this.socket.drop('frames were lost');
        return this.learnTime(message.serverTimeMs, this.pingSentAtMs);
      case 'peers':
        for (const [name, instances] of message.counts) this.peers.set(name, instances);
        return this.applyPeers();
      case 'slot-answers':
        return this.parts.slots.receive(message.answers);
      case 'pauses':
        return this.pauses.receive(message);
      case 'answer':
        message.answers = unpackAnswers(message.answers);
        return holder.receive(message, clock.nowUs());
      default:
        return holder.receive(message, clock.nowUs());
    }
  }

  lost({ cause, unauthorised, isReopening }: Disconnect): void {
    const { settings, clock, holder, reporter, firstSync } = this.parts;
    this.status = unauthorised ? 'unauthorised' : 'disconnected';
    this.snapshot = this.pingSentAtMs = undefined;
    this.edits = [];
    reporter.disconnected();
    if (isReopening) {
      this.parts.slots.reconnecting();
      return holder.reconnecting(clock.nowUs());
    }
    this.parts.slots.disconnected();
    holder.disconnected(clock.nowUs());
    firstSync.stopHolding();
    if (unauthorised) firstSync.finish();
    const { loggedCauses } = this;
    if (loggedCauses.has(cause) || loggedCauses.size >= MAX_CAUSES || this.isClosing) return;
    loggedCauses.add(cause);
    const outlook = 'deciding with the last known policies, and retrying';
    if (!unauthorised)
      settings.logger.warn(`disconnected from ${this.url.host}: ${cause}; ${outlook}`);
    else {
      const fault = settings.token ? 'check the token' : 'no token is set (SPILLWAY_TOKEN)';
      settings.logger.error(`unauthorised at ${this.url.host}: ${cause}; ${fault}; ${outlook}`);
    }
  }

  async close(): Promise<void> {
    this.isClosing = true;
    await this.shutdown.close();
    this.status = 'disconnected';
    await this.file?.saved();
  }

  private sync({ type, version, edits, more }: Sync): void {
    const { settings, clock, policies, holder, reporter, firstSync } = this.parts;
    if (type === 'snapshot' && !this.snapshot) this.editReader.reset();
    const sound = edits.flatMap((edit) => this.editReader.read(edit));
    if (type === 'snapshot') (this.snapshot ??= new Snapshot()).add(sound);
    else for (const edit of sound) this.edits.push(edit);
    if (more) return;
    if (this.snapshot) policies.replace(this.snapshot);
    else policies.apply(this.edits);
    this.snapshot = undefined;
    this.edits = [];
    const { unapplied } = this.editReader;
    this.send({ type: 'applied', version, except: unapplied.length > 0 ? unapplied : undefined });
    this.applyPeers();
    this.file?.save();
    this.logDifferences();
    if (this.isConnected) return;

    this.status = 'connected';
    this.loggedCauses.clear();
    settings.logger.info(`connected to ${this.url.host}`);
    holder.connected(clock.nowUs());
    this.parts.slots.connected();
    this.pauses.sendAgain();
    reporter.connected((text) => this.socket.send(text));
    firstSync.finish();
  }

  private applyPeers(): void {
    for (const [name, instances] of this.peers) {
      if (this.parts.policies.setInstances(name, instances)) this.peers.delete(name);
    }
  }

  private logDifferences(): void {
    const { policies } = this.parts;
    for (const { name, declared, current } of policies.all()) {
      if (!declared || this.loggedDifferences.has(name)) continue;
      const differences = policyDifferences(
        policies.stored(declared),
        policies.stored(current),
      ).map(({ field, code, server }) => `${field} is ${show(server)}, not ${show(code)}`);
      if (differences.length === 0) continue;
      this.loggedDifferences.add(name);
      this.parts.settings.logger.warn(
        `the server's policy "${name}" differs from the code's, and wins: ${differences.join('; ')}`,
      );
    }
  }

  /** The server read its clock at some moment between the question and now. */
  private learnTime(serverTimeMs: number, askedAtMs: number | undefined): void {
    this.pingSentAtMs = undefined;
    if (askedAtMs === undefined) return;
    const errorMs = (performance.now() - askedAtMs) / 2;
    const { clock, policies } = this.parts;
    if (clock.correctCalendar(serverTimeMs + errorMs, errorMs)) policies.calendarMoved();
  }
}

function show(value: unknown): string {
  return JSON.stringify(value) ?? 'unset';
}
