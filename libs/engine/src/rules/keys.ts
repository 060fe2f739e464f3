import { MAX_KEY_LENGTH } from '@spillway/contracts';
import type { KeyDigests } from '../host';
import { InvalidCall } from './invalid-call';

const MAX_REMEMBERED_HASHES = 20_000;

/** Turns the keys that callers give into those under which one policy's buckets are stored. */
export class Keys {
  areSecret = false;
  /** Hashing costs many times a decision, so recent keys' hashes are kept until the next sweep. */
  private readonly hashes = new Map<string, string>();

  constructor(
    private readonly policy: string,
    private readonly digests: KeyDigests,
  ) {}

  /** A key that looks hashed is hashed too, or a client could spend another's bucket by its hash. */
  fromCaller(key: string): string {
    const isUsual = typeof key === 'string' && key.length > 0 && key.length <= MAX_KEY_LENGTH;
    return isUsual && !this.areSecret ? key : this.digest(key);
  }

  /** A key that a policy, an override or an operator names, which may be hashed already. */
  fromOperator(key: string): string {
    return this.digests.isHashedKey(key) ? key : this.fromCaller(key);
  }

  /** For a key that was stored before keys were secret. */
  fromPlain(storedKey: string): string {
    return this.digests.isHashedKey(storedKey) ? storedKey : this.digests.hashFittedKey(storedKey);
  }

  forgetHashes(): void {
    this.hashes.clear();
  }

  private digest(key: unknown): string {
    if (typeof key !== 'string' || key === '') {
      const given = key === '' ? 'an empty one' : key === null ? 'null' : typeof key;
      throw new InvalidCall('key', `policy "${this.policy}" needs a string as key, not ${given}`);
    }
    if (!this.areSecret) return this.digests.fitKey(key);
    let hashed = this.hashes.get(key);
    if (hashed === undefined) {
      hashed = this.digests.hashSecretKey(key);
      const fits = this.hashes.size < MAX_REMEMBERED_HASHES && key.length <= 4 * MAX_KEY_LENGTH;
      if (fits) this.hashes.set(key, hashed);
    }
    return hashed;
  }
}
