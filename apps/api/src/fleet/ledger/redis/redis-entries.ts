import { toMicroseconds } from '@spillway/bucket';
import { randomBytes } from 'node:crypto';
import { ABSENT, type KeyAddress, type Stored, type SwapStore, type Write } from '../swap/key-work';
import { goneBySecondOf, type ByteTally } from './byte-tally';
import { shardOf } from './entry-names';
import { REVISION_LENGTH, type Argument, type LedgerScripts } from './scripts';

/** Time for a review to reach an entry that a lower rate keeps from being full. */
const SPARE_US = 1e6;
/** What Redis needs for a key with an expiry, beyond its name and value. */
const BYTES_PER_KEY = 150;
/** A revision is this mark, the second under which its bytes are tallied, and 8 random characters. */
const TALLIED = 'T';
const SECOND_DIGITS = 7;

/** Entries as strings in Redis, which expires each once it is full. */
export class RedisEntries implements SwapStore {
  /** Redis's time, and ours when we learnt it. */
  private reading = { nowUs: toMicroseconds(Date.now()), atMs: performance.now() };

  constructor(
    private readonly scripts: LedgerScripts,
    private readonly tally: ByteTally,
    private isSharded: boolean,
  ) {}

  nowUs(): number {
    return this.reading.nowUs + toMicroseconds(performance.now() - this.reading.atMs);
  }

  async read(addresses: KeyAddress[]): Promise<{ nowUs: number; stored: Stored[] }> {
    const stored = new Array<Stored>(addresses.length);
    const times = await this.bySlot(addresses, async (positions) => {
      const names = positions.map((at) => addresses[at]!.name);
      const [nowUs, values] = await this.scripts.ledgerRead(names.length, names);
      this.reading = { nowUs, atMs: performance.now() };
      values.forEach((value, index) => {
        stored[positions[index]!] = value
          ? { revision: value.slice(0, REVISION_LENGTH), json: value.slice(REVISION_LENGTH) }
          : ABSENT;
      });
      return nowUs;
    });
    return { nowUs: Math.max(...times), stored };
  }

  async swap(writes: Write[], readAtUs: number): Promise<number[]> {
    const addresses = writes.map(({ address }) => address);
    const refused = await this.bySlot(addresses, async (positions) => {
      const indexes = await this.swapInOneSlot(
        positions.map((at) => writes[at]!),
        readAtUs,
      );
      return indexes.map((index) => positions[index]!);
    });
    return refused.flat();
  }

  /**
   * One command for all keys costs half of what one for each hash tag does. A hosted Redis that is
   * sharded behind a single address, perhaps only since a moment ago, refuses that before it runs.
   */
  private async bySlot<Result>(
    addresses: KeyAddress[],
    send: (positions: number[]) => Promise<Result>,
  ): Promise<Result[]> {
    try {
      if (!this.isSharded) return [await send(addresses.map((_, at) => at))];
    } catch (error) {
      if (!(error as Error).message.includes('CROSSSLOT')) throw error;
      this.isSharded = true;
    }
    const groups: number[][] = [];
    addresses.forEach(({ key }, at) => (groups[shardOf(key)] ??= []).push(at));
    return Promise.all(Object.values(groups).map(send));
  }

  private async swapInOneSlot(writes: Write[], readAtUs: number): Promise<number[]> {
    const random = randomBytes(6).toString('base64url');
    const args: Argument[] = [readAtUs];
    let second = 0;
    let runLength = 0;
    const seconds = writes.map((write, index) => {
      if (isSameWrite(write, writes[index - 1])) args[args.length - 1] = ++runLength;
      else {
        const keepUntilUs = write.keepUntilUs + SPARE_US;
        const lifetimeMs = Math.ceil((keepUntilUs - readAtUs) / 1000);
        second = goneBySecondOf(keepUntilUs, readAtUs);
        const revision = TALLIED + second.toString(36).padStart(SECOND_DIGITS, '0') + random;
        const lifetime = Number.isSafeInteger(lifetimeMs) ? lifetimeMs : '';
        runLength = 1;
        args.push(write.before.revision, write.json && revision + write.json, lifetime, runLength);
      }
      // Counted at once, so that the other lanes see it before they admit more keys.
      this.count(write, second, 1);
      return second;
    });
    const names = writes.map(({ address }) => address.name);
    const uncount = (index: number): void => this.count(writes[index]!, seconds[index]!, -1);
    try {
      const refused = await this.scripts.ledgerSwap(names.length, names, args);
      refused.forEach(uncount);
      return refused;
    } catch (error) {
      for (const index of writes.keys()) uncount(index);
      throw error;
    }
  }

  private count({ address, before, json }: Write, second: number, sign: 1 | -1): void {
    const { name, policy } = address;
    const fixedBytes = BYTES_PER_KEY + Buffer.byteLength(name);
    if (json) this.tally.add(policy, second, sign * (fixedBytes + json.length));
    if (!before.revision.startsWith(TALLIED)) return;
    const formerSecond = parseInt(before.revision.slice(1, 1 + SECOND_DIGITS), 36);
    this.tally.add(policy, formerSecond, -sign * (fixedBytes + before.json.length));
  }
}

function isSameWrite({ before, json, keepUntilUs }: Write, other: Write | undefined): boolean {
  return before === other?.before && json === other.json && keepUntilUs === other.keepUntilUs;
}
