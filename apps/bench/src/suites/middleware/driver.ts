// Feeds Node's real HTTP server through streams in memory, since the kernel's share of a request
// is the same for every limiter and varies by more than any of them adds.
import { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { median } from '../../harness';
import { APPS, type Guard, type Stack, type Traffic } from './apps';

const CLIENTS = 100;
/** Few enough that most turns hold no collection, even in Express. */
const CLIENTS_A_TURN = 25;
/** Enough for the compiler to have finished with the whole path. */
const WARM_UP_CPU_US = { admitted: 3e6, rejected: 1e6 };
const SAMPLE_MS = 250;
const MIN_TURNS = 64;
const REQUEST = Buffer.from('GET / HTTP/1.1\r\nHost: shop.test\r\nAccept: */*\r\n\r\n');

export interface Sample {
  bareUs: number;
  addedUs: number;
}

class Connection extends Duplex {
  private onHead: ((head: string) => void) | undefined;

  constructor(
    readonly remoteAddress: string,
    readonly expectedStart: string,
  ) {
    super({ decodeStrings: false });
  }

  /** Resolves with the first chunk of the response, which holds all its headers. */
  request(): Promise<string> {
    return new Promise((resolve) => {
      this.onHead = resolve;
      this.push(REQUEST);
    });
  }

  override _read(): void {
    // Requests are pushed as they are made.
  }

  override _write(chunk: string | Buffer, _: string, done: () => void): void {
    const text = chunk.toString();
    if (text.startsWith('HTTP/')) this.onHead?.(text);
    done();
  }
}

async function connectTo(stack: Stack, guard: Guard, traffic: Traffic): Promise<Connection[]> {
  const server = await APPS[stack](guard, traffic);
  server.keepAliveTimeout = 0;
  const start = `HTTP/1.1 ${traffic === 'admitted' ? 200 : 429}`;
  const clients = Array.from(
    { length: CLIENTS },
    (_, host) => new Connection(`192.0.2.${host}`, start),
  );
  for (const client of clients) {
    server.emit('connection', client);
    // It also takes the one token of a client that is to be rejected.
    const head = await client.request();
    if (/ratelimit/i.test(head) === (guard === 'none')) throw new Error(`Wrong headers:\n${head}`);
  }
  return clients;
}

async function requestFromEach(clients: Connection[]): Promise<void> {
  for (const client of clients) {
    const head = await client.request();
    if (!head.startsWith(client.expectedStart)) throw new Error(`Wrong status:\n${head}`);
    // Node finishes a response in ticks, which would otherwise pile up for the other half.
    await new Promise((resolve) => process.nextTick(resolve));
  }
}

function cpuUs(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

// The same app with no limiter runs in the same process, turn about: two processes of Express
// differ by more than a limiter adds.
let bare: Connection[];
let guarded: Connection[];
let countedCpuUs = 0;

async function cpuUsOf(clients: Connection[]): Promise<number> {
  const startUs = cpuUs();
  await requestFromEach(clients);
  return cpuUs() - startUs;
}

/** A request from each client to each app. No timer or socket runs during it, only after. */
async function round(): Promise<{ bareUs: number; guardedUs: number }[]> {
  const turns = [];
  for (let from = 0; from < CLIENTS; from += CLIENTS_A_TURN) {
    const usOf = (clients: Connection[]): Promise<number> =>
      cpuUsOf(clients.slice(from, from + CLIENTS_A_TURN));
    turns.push(
      turns.length % 2 === 0
        ? { bareUs: await usOf(bare), guardedUs: await usOf(guarded) }
        : { guardedUs: await usOf(guarded), bareUs: await usOf(bare) },
    );
  }
  await nextTurn();
  return turns;
}

export async function start(stack: Stack, guard: Guard, traffic: Traffic): Promise<void> {
  bare = await connectTo(stack, 'none', 'admitted');
  guarded = await connectTo(stack, guard, traffic);
  for (const endUs = cpuUs() + WARM_UP_CPU_US[traffic]; cpuUs() < endUs;) await round();
  countedCpuUs = cpuUs();
}

/**
 * Processor time a request: the median difference in a turn, which leaves out the few that held a
 * collection, plus a share of all that ran outside the turns since the last call (reports, leases).
 */
export async function measure(): Promise<Sample> {
  const turns = [];
  const endMs = performance.now() + SAMPLE_MS;
  while (turns.length < MIN_TURNS || performance.now() < endMs) turns.push(...(await round()));
  const totalUs = cpuUs() - countedCpuUs;
  const outsideUs = turns.reduce((left, each) => left - each.bareUs - each.guardedUs, totalUs);
  const insideUs = median(turns.map(({ bareUs, guardedUs }) => guardedUs - bareUs));
  const sample = {
    bareUs: median(turns.map(({ bareUs }) => bareUs)) / CLIENTS_A_TURN,
    addedUs: (insideUs + outsideUs / turns.length) / CLIENTS_A_TURN,
  };
  countedCpuUs = cpuUs();
  return sample;
}
