import type { ServerMessage } from '@spillway/contracts';
import { WebSocket } from 'ws';
import type { ConnectionRefused } from './connection-refused';

export const HEARTBEAT_MS = 2000;
const SILENT_HEARTBEATS = 3;
/** With this much unsent, the instance is not reading, and so is not read from. */
const MAX_UNSENT_BYTES = 4 * 1024 * 1024;
const MAX_REASON_BYTES = 123;
const AS_TEXT = { binary: false };

/** One WebSocket, with back-pressure both ways and a watch on its silence. */
export class InstanceSocket {
  /** The server has ended it, and reads no more of it. */
  isDismissed = false;
  /** Frames sent, which the instance compares with those that it has received. */
  sent = 0;
  private silentHeartbeats = 0;
  private isBusy = false;

  constructor(private readonly socket: WebSocket) {}

  get isOpen(): boolean {
    return this.socket.readyState === WebSocket.OPEN;
  }

  get isCongested(): boolean {
    return this.socket.bufferedAmount > MAX_UNSENT_BYTES;
  }

  send(message: ServerMessage): void {
    this.sendFrame(JSON.stringify(message));
  }

  /** `written` is called once the operating system has taken the frame. */
  sendFrame(frame: string | Buffer, written?: () => void): void {
    if (!this.isOpen) return;
    this.sent++;
    this.socket.send(frame, AS_TEXT, written);
    if (this.isCongested) this.socket.pause();
  }

  heard(): void {
    this.silentHeartbeats = 0;
  }

  /** While the server is behind with this instance's messages, it reads no more of them. */
  setBusy(isBusy: boolean): void {
    this.isBusy = isBusy;
    this.applyPressure();
  }

  /** Silence is counted in beats, so that a pause of this process is not taken for it. */
  beat(): void {
    this.applyPressure();
    // Its pings go unread meanwhile, so it is sent some other sign of life.
    if (this.isBusy && this.isOpen) this.send({ type: 'peers', counts: [] });
    else if (++this.silentHeartbeats > SILENT_HEARTBEATS) this.terminate();
  }

  close({ code, message }: ConnectionRefused): void {
    this.isDismissed = true;
    const { read } = new TextEncoder().encodeInto(message, new Uint8Array(MAX_REASON_BYTES));
    this.socket.close(code, message.slice(0, read));
    this.socket.resume();
  }

  terminate(): void {
    this.isDismissed = true;
    this.socket.terminate();
  }

  private applyPressure(): void {
    if (this.isOpen && (this.isBusy || this.isCongested)) this.socket.pause();
    else if (this.socket.isPaused) this.socket.resume();
  }
}
