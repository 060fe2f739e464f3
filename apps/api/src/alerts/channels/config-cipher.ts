import { createCipheriv, createDecipheriv, randomBytes, scryptSync } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import type { ChannelInput } from '@spillway/contracts';
import { z } from 'zod';
import { fromStoredJson, Settings, toStoredJson } from '../../platform';

const ALGORITHM = 'aes-256-gcm';
const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_LENGTH = { authTagLength: 16 };
const SALT = 'spillway channel secrets';
const MIN_KEY_LENGTH = 16;

const keySchema = z
  .string()
  .min(MIN_KEY_LENGTH, `must be at least ${MIN_KEY_LENGTH} characters`)
  .transform((text) => scryptSync(text, SALT, KEY_BYTES))
  .optional();

/** Nonce, ciphertext and tag, in base64. The name and type stay readable, for the delivery log. */
type Encrypted = Pick<ChannelInput, 'name' | 'type'> & { [ALGORITHM]: [string, string, string] };

const isEncrypted = (stored: unknown): stored is Encrypted => ALGORITHM in (stored as object);

function decrypt(stored: Encrypted, key: Buffer | undefined): ChannelInput | undefined {
  if (!key) return undefined;
  const [nonce, text, tag] = stored[ALGORITHM].map((part) => Buffer.from(part, 'base64'));
  try {
    const decipher = createDecipheriv(ALGORITHM, key, nonce!, TAG_LENGTH).setAuthTag(tag!);
    return JSON.parse(String(Buffer.concat([decipher.update(text!), decipher.final()])));
  } catch {
    return undefined;
  }
}

/** A channel's settings, to and from the form in which the database and its backups hold them. */
@Injectable()
export class ConfigCipher {
  private readonly key: Buffer | undefined;
  private readonly previousKey: Buffer | undefined;

  constructor(settings: Settings) {
    this.key = settings.read('SPILLWAY_SECRET_KEY', keySchema);
    this.previousKey = settings.read('SPILLWAY_PREVIOUS_SECRET_KEY', keySchema);
  }

  get hasKey(): boolean {
    return this.key !== undefined;
  }

  /** All of it is encrypted, so that a password cannot be sent elsewhere by editing the host beside it. */
  toStored(config: ChannelInput): object {
    if (!this.key) return toStoredJson(config);
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(ALGORITHM, this.key, nonce, TAG_LENGTH);
    const text = Buffer.concat([cipher.update(JSON.stringify(config)), cipher.final()]);
    const parts = [nonce, text, cipher.getAuthTag()].map((part) => part.toString('base64'));
    return { name: config.name, type: config.type, [ALGORITHM]: parts };
  }

  /** Undefined if neither key opens it. */
  fromStored(stored: unknown): ChannelInput | undefined {
    if (!isEncrypted(stored)) return fromStoredJson(stored);
    return decrypt(stored, this.key) ?? decrypt(stored, this.previousKey);
  }

  /** Whether it is stored as `toStored` would store it now. */
  isCurrent(stored: unknown): boolean {
    return isEncrypted(stored) ? decrypt(stored, this.key) !== undefined : !this.hasKey;
  }
}
