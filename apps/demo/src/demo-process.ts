import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';

/** One of the demo's processes. Each stops by itself once its channel to the demo closes. */
export class DemoProcess {
  readonly exited: Promise<unknown>;
  readonly firstMessage: Promise<unknown>;
  /** What it printed while starting: the cause of a failure, or else a greeting that would mislead. */
  startUpOutput = '';
  private hasStarted = false;
  private readonly child: ChildProcess;

  constructor(script: 'server' | 'shop', env: NodeJS.ProcessEnv) {
    // Detached, so that Ctrl-C reaches only the demo, which stops the shops before the server.
    this.child = fork(join(import.meta.dirname, `${script}.js`), {
      env: { ...process.env, ...env },
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    this.exited = Promise.all([once(this.child, 'exit'), once(this.child.stderr!, 'close')]);
    this.firstMessage = new Promise((resolve) => this.child.once('message', resolve));
    for (const stream of [this.child.stdout!, this.child.stderr!]) {
      stream.setEncoding('utf8').on('data', (text: string) => {
        if (this.hasStarted) process.stderr.write(text);
        else this.startUpOutput += text;
      });
    }
  }

  showOutputFromNow(): void {
    this.hasStarted = true;
    this.startUpOutput = '';
  }

  stop(): Promise<unknown> {
    if (this.child.connected) this.child.disconnect();
    return this.exited;
  }
}
