import { spawn, type ChildProcess, type Serializable } from 'node:child_process';
import type { Socket } from 'node:net';
import { pathToFileURL } from 'node:url';
import { createRequire } from 'node:module';
import { REPOSITORY_ROOT } from './folders';
import { reapOnExit } from './reaper';
import { until, type UntilOptions } from './until';

export interface ChildOptions {
  /** Added to this process's environment; `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  uid?: number;
  gid?: number;
  /** Opens Node's message channel. */
  ipc?: boolean;
  /** What ends the child if it outlives this process. */
  killSignal?: NodeJS.Signals;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

const KEPT_OUTPUT_CHARACTERS = 1_000_000;
const STOP_GRACE_MS = 20_000;

/** A process that, with its descendants, never outlives the one that started it. */
export class Child {
  readonly process: ChildProcess;
  readonly exited: Promise<Exit>;
  /** The end of stdout and stderr, interleaved. */
  output = '';
  private readonly ended = new AbortController();

  constructor(command: string, args: string[] = [], options: ChildOptions = {}) {
    const { env, ipc, killSignal = 'SIGKILL', cwd = REPOSITORY_ROOT, ...user } = options;
    this.process = spawn(command, args, {
      ...user,
      cwd,
      env: { ...process.env, ...env },
      detached: true,
      stdio: ['pipe', 'pipe', 'pipe', ...(ipc ? (['ipc'] as const) : [])],
    });
    const { pid, stdout, stderr } = this.process;
    const cancelReaping = pid ? reapOnExit({ pid, signal: killSignal }) : undefined;
    for (const stream of [stdout, stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => this.record(text));
    }
    this.process.on('error', (error) => this.record(`${error.message}\n`));
    this.process.on('exit', () => this.signalGroup('SIGKILL'));
    this.exited = new Promise((resolve) => {
      this.process.on('close', (code, signal) => {
        cancelReaping?.();
        this.ended.abort(new Error(`${[command, ...args].join(' ')} ended (${signal ?? code})`));
        resolve({ code, signal });
      });
    });
  }

  get running(): boolean {
    return !this.ended.signal.aborted;
  }

  /** Like `until`, but fails as soon as the child ends, and shows what it printed. */
  async until<T>(
    description: string,
    probe: () => T | Promise<T>,
    options?: UntilOptions,
  ): ReturnType<typeof until<T>> {
    try {
      return await until(description, probe, { ...options, signal: this.ended.signal });
    } catch (cause) {
      throw new Error(`${(cause as Error).message}\n${this.output.slice(-4000)}`, { cause });
    }
  }

  untilOutput(pattern: RegExp, options?: UntilOptions): Promise<RegExpExecArray> {
    return this.until(`output that matches ${pattern}`, () => pattern.exec(this.output), options);
  }

  /** The next message on the channel. Call it before whatever causes the message. */
  nextMessage<T>(): Promise<T> {
    const message = new Promise<T>((resolve) => this.process.once('message', resolve));
    const failure = this.exited.then(() => {
      throw new Error(`${this.ended.signal.reason.message}\n${this.output.slice(-4000)}`);
    });
    return Promise.race([message, failure]);
  }

  /** Sends a message and resolves with the next one back. */
  ask<T>(message: Serializable): Promise<T> {
    const answer = this.nextMessage<T>();
    this.process.send(message);
    return answer;
  }

  freeze(): void {
    this.signalGroup('SIGSTOP');
  }

  thaw(): void {
    this.signalGroup('SIGCONT');
  }

  /** Asks the child to end, and kills it if it will not. */
  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<Exit> {
    this.process.kill(signal);
    this.thaw();
    const lastResort = setTimeout(() => this.signalGroup('SIGKILL'), STOP_GRACE_MS);
    return this.exited.finally(() => clearTimeout(lastResort));
  }

  kill(): Promise<Exit> {
    return this.stop('SIGKILL');
  }

  /** Lets this process exit while the child runs. */
  unref(): void {
    this.process.unref();
    for (const stream of this.process.stdio) (stream as Socket | null)?.unref();
  }

  private record(text: string): void {
    this.output += text;
    if (this.output.length > 2 * KEPT_OUTPUT_CHARACTERS) {
      this.output = this.output.slice(-KEPT_OUTPUT_CHARACTERS);
    }
  }

  private signalGroup(signal: NodeJS.Signals): void {
    if (!this.running || !this.process.pid) return;
    try {
      process.kill(-this.process.pid, signal);
    } catch {
      // Nothing is left of the group.
    }
  }
}

export interface NodeOptions extends ChildOptions {
  nodeArgs?: string[];
}

/** Runs a script under this Node. A `.ts` file runs through tsx, with the workspace's paths. */
export function startNode(script: string, args: string[] = [], options: NodeOptions = {}): Child {
  const { nodeArgs = [], ...childOptions } = options;
  const loader = /\.m?ts$/.test(script)
    ? ['--import', pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href]
    : [];
  // Vitest's workers have these, and a benchmark does not.
  const inherited = process.execArgv.filter((flag) => flag.startsWith('--wasm-'));
  const flags = [...loader, ...inherited, ...nodeArgs];
  return new Child(process.execPath, [...flags, script, ...args], childOptions);
}

/** Runs a command to its end and returns its output, or throws with it. */
export async function run(
  command: string,
  args: string[],
  options?: ChildOptions,
): Promise<string> {
  const child = new Child(command, args, options);
  const { code, signal } = await child.exited;
  if (code === 0) return child.output;
  throw new Error(`${[command, ...args].join(' ')} failed (${signal ?? code})\n${child.output}`);
}
