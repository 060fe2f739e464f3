import { CLOSE_CODES, MAX_FRAME_BYTES } from '@spillway/contracts';
import type { WebSocket } from 'ws';
import { loadWs } from './network-libraries.cjs';
import { proxyAgentFor } from './proxy';

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 5000;
/** A connection that lasted this long was sound, so it is reopened at once. */
const SOUND_AFTER_MS = 5000;
const HANDSHAKE_TIMEOUT_MS = 5000;
const HEARTBEAT_UNTIL_TOLD_MS = 2000;
const SILENT_HEARTBEATS = 3;
const NORMAL_CLOSURE = 1000;

export interface Disconnect {
  readonly cause: string;
  /** The server refused the token. */
  readonly unauthorised: boolean;
  /** The connection was sound and is being reopened at once, so this may be no outage at all. */
  readonly isReopening: boolean;
}

export interface SocketListener {
  opened(): void;
  /** A throw drops the connection, which then starts afresh. */
  received(text: string): void;
  heartbeat(): void;
  lost(loss: Disconnect): void;
}

/** One WebSocket at a time, reopened until `close`. It runs on real time and never holds the process. */
export class ReconnectingSocket {
  /** Frames on this connection. The two sides compare them, since a relay can lose some and stay open. */
  sent = 0;
  received = 0;
  private socket: WebSocket | undefined;
  private retry: NodeJS.Timeout | undefined;
  private heartbeats: NodeJS.Timeout | undefined;
  private silentHeartbeats = 0;
  private failures = 0;
  private mayRetry = true;
  private openedAtMs = Infinity;

  constructor(
    private readonly url: URL,
    private readonly token: string | undefined,
    private readonly listener: SocketListener,
  ) {
    // Not at once, so that adapters made right after the limiter can still mark keys secret.
    this.retry = setTimeout(() => this.connect(), 0).unref();
  }

  get open(): boolean {
    return this.socket !== undefined && this.socket.readyState === this.socket.OPEN;
  }

  /** An attempt is under way, has succeeded or is about to begin. */
  get trying(): boolean {
    return this.socket !== undefined || this.failures === 0;
  }

  stopRetrying(): void {
    this.mayRetry = false;
    if (!this.trying) clearTimeout(this.retry);
  }

  send(text: string): void {
    if (!this.open) return;
    this.sent++;
    this.socket!.send(text);
  }

  /** Silence is counted in beats, not in time, so that a pause of this process is not taken for it. */
  beatEvery(heartbeatMs: number): void {
    clearInterval(this.heartbeats);
    let beatAtMs = performance.now();
    this.heartbeats = setInterval(() => {
      const pausedMs = performance.now() - beatAtMs;
      beatAtMs += pausedMs;
      // The server has given up on this connection by now, and word of that may never arrive.
      if (pausedMs > (SILENT_HEARTBEATS + 1) * heartbeatMs) this.drop('this process was frozen');
      else if (++this.silentHeartbeats > SILENT_HEARTBEATS) this.drop('the server has gone silent');
      else this.listener.heartbeat();
    }, heartbeatMs).unref();
  }

  drop(cause: string, unauthorised = false): void {
    const socket = this.detach();
    if (!socket) return;
    socket.terminate();
    const wasSound = performance.now() - this.openedAtMs >= SOUND_AFTER_MS;
    const isReopening = wasSound && this.mayRetry && !unauthorised;
    this.failures = isReopening ? 0 : this.failures + 1;
    const ceilingMs = Math.min(FIRST_RETRY_MS * 2 ** (this.failures - 1), LONGEST_RETRY_MS);
    const delayMs = isReopening ? 0 : ceilingMs * (0.5 + Math.random() / 2);
    if (this.mayRetry) this.retry = setTimeout(() => this.connect(), delayMs).unref();
    this.listener.lost({ cause, unauthorised, isReopening });
  }

  /** Tells the server that this instance has finished, without waiting to hear back. */
  sayGoodbye(): void {
    if (this.open) this.socket!.close(NORMAL_CLOSURE);
  }

  async close(withinMs: number): Promise<void> {
    clearTimeout(this.retry);
    const { open } = this;
    const socket = this.detach();
    if (!socket || !open) return socket?.terminate();
    const impatience = setTimeout(() => socket.terminate(), withinMs);
    await new Promise((closed) => socket.once('close', closed).close(NORMAL_CLOSURE));
    clearTimeout(impatience);
  }

  private connect(): void {
    this.openedAtMs = Infinity;
    const agent = proxyAgentFor(this.url, HANDSHAKE_TIMEOUT_MS);
    const route = agent ? ` (through the proxy ${agent.proxy.host})` : '';
    // Its refusal would otherwise pass for the server's, of the token.
    agent?.once('proxyConnect', ({ statusCode }: { statusCode: number }) => {
      if (statusCode === 200 || this.socket !== socket) return;
      this.drop(`the proxy ${agent.proxy.host} answered with HTTP ${statusCode}`);
    });
    const socket: WebSocket = (this.socket = new (loadWs().WebSocket)(this.url, {
      agent,
      headers: this.token === undefined ? {} : { authorization: `Bearer ${this.token}` },
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
      maxPayload: MAX_FRAME_BYTES,
      perMessageDeflate: false,
      finishRequest: (request) => request.once('socket', (tcp) => tcp.unref()).end(),
    }));
    socket.on('open', () => {
      this.openedAtMs = performance.now();
      this.silentHeartbeats = this.sent = this.received = 0;
      this.beatEvery(HEARTBEAT_UNTIL_TOLD_MS);
      this.listener.opened();
    });
    socket.on('message', (data) => {
      this.silentHeartbeats = 0;
      try {
        this.listener.received(String(data));
        this.received++;
      } catch (error) {
        this.drop(`a message from the server could not be used (${String(error)})`);
      }
    });
    socket.on('unexpected-response', (_request, { statusCode }) =>
      this.drop(`it answered with HTTP ${statusCode}`, statusCode === 401 || statusCode === 403),
    );
    socket.on('error', (error: NodeJS.ErrnoException) =>
      this.drop((error.message || String(error.code)) + route),
    );
    socket.on('close', (code, reason) =>
      this.drop(
        `the connection closed with ${code} ${String(reason)}`.trim(),
        code === CLOSE_CODES.unauthorised || code === CLOSE_CODES.forbidden,
      ),
    );
  }

  /** After this nothing that the socket does is heard. */
  private detach(): WebSocket | undefined {
    const { socket } = this;
    this.socket = undefined;
    clearInterval(this.heartbeats);
    return socket?.removeAllListeners().on('error', () => {});
  }
}
