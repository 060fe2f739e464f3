import { compileLimit } from '@spillway/bucket';
import {
  OverrideIndex,
  instanceMessageSchema,
  policySchema,
  resolveTerms,
  unpackAsks,
  type AskBatch,
  type Edit,
  type Hello,
  type Policy,
  type ServerMessage,
  type SlotAsk,
  type Unapplied,
  type UsageFrame,
} from '@spillway/contracts';
import { applyAsk, type LedgerEntry } from '@spillway/lease';
import { applySlotAsks, type SlotEntry } from '@spillway/lease/slots';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { WebSocketServer, type WebSocket } from 'ws';
import { createLimiter, type LimiterOptions, type PolicyDeclaration } from '..';

export const TOKEN = 'sdk-token';

/** The server's side of the protocol, in memory, around the real ledger and with faults to switch on. */
export class MockServer {
  readonly policies = new Map<string, { policy: Policy; overrides: OverrideIndex }>();
  readonly hellos: Hello[] = [];
  readonly frames: (UsageFrame & { ageMs: number })[] = [];
  readonly closeCodes: number[] = [];
  readonly sockets = new Map<WebSocket, string>();
  /** Every frame as it came. */
  readonly transcript: string[] = [];
  version = 0;
  applied = -1;
  unapplied: Unapplied[] = [];
  heartbeatMs = 5000;
  clockAheadMs = 0;
  /** Messages of these types get no reply. Reports are still counted. */
  readonly ignored = new Set<string>();
  private readonly sent = new Map<WebSocket, number>();
  private readonly reported = new Map<string, number>();
  private readonly ledger = new Map<string, LedgerEntry>();
  private readonly slots = new Map<string, SlotEntry | undefined>();
  private readonly faults: unknown[] = [];
  private readonly server = new WebSocketServer({
    host: '127.0.0.1',
    port: 0,
    verifyClient: ({ req }: any) => req.headers.authorization === `Bearer ${TOKEN}`,
  });

  static async start() {
    const mock = new MockServer();
    mock.server.on('connection', (socket) => {
      socket.on('message', (data) => mock.receive(socket, String(data)));
      socket.on('close', (code) => mock.closeCodes.push(code) && mock.sockets.delete(socket));
    });
    await once(mock.server, 'listening');
    onTestFinished(() => {
      for (const socket of mock.server.clients) socket.terminate();
      mock.server.close();
      expect(mock.faults).toEqual([]);
    });
    return mock;
  }

  get port() {
    return (this.server.address() as AddressInfo).port;
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  /** The time-out is long, so that a loaded machine is not taken for an outage. */
  limiter<Name extends string>(
    policies: Record<Name, PolicyDeclaration>,
    options: Partial<LimiterOptions> = {},
  ) {
    const logs: string[] = [];
    const log = (line: string) => void logs.push(line);
    const limiter = createLimiter({
      service: 'test',
      url: this.url,
      token: TOKEN,
      timeout: '20s',
      readyTimeout: '40s',
      logger: { info: log, warn: log, error: log },
      ...options,
      policies,
    });
    onTestFinished(() => limiter.close());
    return Object.assign(limiter, { logs });
  }

  put(name: string, fields: Partial<PolicyDeclaration>) {
    const policy = policySchema.parse({ ...this.policies.get(name)?.policy, ...fields, name });
    this.change({ op: 'policy', policy });
  }

  change(...edits: Edit[]) {
    for (const edit of edits) {
      if (edit.op === 'policy') {
        const { overrides = new OverrideIndex() } = this.policies.get(edit.policy.name) ?? {};
        this.policies.set(edit.policy.name, { policy: edit.policy, overrides });
      } else if (edit.op === 'overrides') {
        for (const rule of edit.set) this.policies.get(edit.policy)!.overrides.set(rule);
      } else if (edit.op === 'refill') this.ledger.delete(`${edit.policy}/${edit.key}`);
    }
    this.broadcast({ type: 'change', version: ++this.version, edits });
  }

  broadcast(message: ServerMessage) {
    for (const socket of this.sockets.keys()) this.send(socket, message);
  }

  private send(socket: WebSocket, message: object) {
    this.sent.set(socket, (this.sent.get(socket) ?? 0) + 1);
    socket.send(JSON.stringify(message));
  }

  /** The sum of one count over all reports. */
  total(pick: (counts: any) => number | undefined, policy?: string) {
    return this.frames
      .filter((frame) => policy === undefined || frame.policy === policy)
      .flatMap((frame) => [frame, frame.other ?? {}, ...frame.keys])
      .reduce((sum, counts) => sum + (pick(counts) ?? 0), 0);
  }

  private receive(socket: WebSocket, text: string) {
    this.transcript.push(text);
    const { data: message, error } = instanceMessageSchema.safeParse(JSON.parse(text));
    if (!message) return void this.faults.push(error);
    const send = (reply: ServerMessage) =>
      this.ignored.has(message.type) || this.send(socket, reply);
    const serverTimeMs = Date.now() + this.clockAheadMs;
    const instance = this.sockets.get(socket)!;
    if (message.type === 'hello') {
      this.hellos.push(message);
      for (const policy of message.policies.map((each) => policySchema.parse(each))) {
        if (!this.policies.has(policy.name)) this.change({ op: 'policy', policy });
      }
      this.sockets.set(socket, message.instanceId);
      send({ type: 'welcome', heartbeatMs: this.heartbeatMs, serverTimeMs });
      for (const [name, { policy, overrides }] of this.policies) {
        const set = [...overrides.rules()];
        const edits: Edit[] = [
          { op: 'policy', policy },
          { op: 'overrides', policy: name, set, remove: [] },
        ];
        for (const edit of edits)
          send({ type: 'snapshot', version: this.version, edits: [edit], more: true });
      }
      send({ type: 'snapshot', version: this.version, edits: [] });
    } else if (message.type === 'applied') {
      this.applied = message.version;
      this.unapplied = message.except ?? [];
    } else if (message.type === 'ping')
      send({
        type: 'pong',
        clockMs: message.clockMs,
        serverTimeMs,
        sent: this.sent.get(socket) ?? 0,
      });
    else if (message.type === 'ask') {
      if (!this.ignored.has('ask'))
        send({
          type: 'answer',
          seq: message.seq,
          answers: this.answer(instance, message),
        });
    } else if (message.type === 'slot-asks') {
      for (const ask of message.asks) this.askForSlot(socket, ask);
    } else if (message.type === 'pause') {
      send({ type: 'pauses', pauses: [], acknowledged: message.seq });
    } else if (message.type === 'report') {
      if (message.seq > (this.reported.get(instance) ?? 0)) {
        this.reported.set(instance, message.seq);
        for (const frame of message.frames)
          this.frames.push({ ...frame, ageMs: message.clockMs - frame.atMs });
      }
      send({ type: 'reported', seq: message.seq });
    }
  }

  private askForSlot(socket: WebSocket, ask: SlotAsk) {
    const sockets = [...this.sent.keys()];
    const name = `${ask.policy} ${ask.key}`;
    const limit = this.policies.get(ask.policy)?.policy.maxConcurrent ?? Infinity;
    const asks = [{ ...ask, holder: String(sockets.indexOf(socket)) }];
    const { entry, answers } = applySlotAsks(this.slots.get(name), asks, limit, Date.now() * 1000);
    this.slots.set(name, entry);
    for (const [holder, answer] of answers) {
      this.send(sockets[Number(holder)]!, { type: 'slot-answers', answers: [answer] });
    }
  }

  private answer(holder: string, { seq, asks }: AskBatch) {
    const nowUs = Math.round((performance.timeOrigin + performance.now()) * 1000);
    return unpackAsks(asks).map((ask) => {
      const { policy, overrides } = this.policies.get(ask.policy)!;
      const limit = compileLimit(
        resolveTerms(policy, overrides.find(ask.key, nowUs / 1000), ask.plan),
      );
      const id = `${ask.policy}/${ask.key}`;
      const context = { holder, seq, limit, limitSinceUs: nowUs, nowUs };
      const { entry, answer, recalls } = applyAsk(this.ledger.get(id), ask, context);
      this.ledger.set(id, entry);
      const recall = { type: 'recall', keys: [{ policy: ask.policy, key: ask.key }] };
      for (const [socket, instance] of this.sockets)
        if (recalls.includes(instance)) this.send(socket, recall);
      return answer;
    });
  }
}
