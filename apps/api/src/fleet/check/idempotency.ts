import { Injectable } from '@nestjs/common';
import { hash, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Actor } from '../../access';
import { Database, Jobs, Problem, type TextReply } from '../../platform';
import { PolicyHooks } from '../../policies';

const MAX_KEY_LENGTH = 255;
const KEPT = '1 hour';
/** A first attempt renews its claim while it waits. If its replica dies, a retry takes over after this. */
const CLAIMED = '5 seconds';
const RENEW_MS = 1500;
const LOOK_MS = 50;
const SWEEP_MS = 60_000;

/** One try at a call. Only an admission can be undone, and only that is remembered. */
export interface IdempotentCall {
  reply: TextReply;
  undo?: () => void;
  /** Each bucket that the reply or its receipt names. */
  buckets?: () => [policy: string, key: string, ...unknown[]][];
}

/** Stored with a reply, so that it can be found by its key, or by its policy alone. */
const tagOf = (policy: string, key?: string): string =>
  hash('sha256', JSON.stringify([policy, key]), 'base64url');

/** Gives a retry the reply of the attempt that was admitted, on any replica, and charges it nothing. */
@Injectable()
export class Idempotency {
  constructor(
    private readonly database: Database,
    hooks: PolicyHooks,
    jobs: Jobs,
  ) {
    const forgetReplies = (policy: string, key?: string): Promise<unknown> =>
      database.query('DELETE FROM check_replies WHERE strpos(reply, $1) > 0', [tagOf(policy, key)]);
    hooks.onErase(forgetReplies);
    hooks.onKeysSecret(forgetReplies);
    jobs.everyOnOneReplica('old-check-replies', SWEEP_MS, () =>
      database.query('DELETE FROM check_replies WHERE expires_at < now()'),
    );
  }

  /** Resolves with undefined if the caller has left. */
  async once(
    {
      key,
      actor,
      request,
      hasLeft,
    }: { key: string; actor: Actor; request: object; hasLeft(): boolean },
    attempt: () => Promise<IdempotentCall | undefined>,
  ): Promise<TextReply | undefined> {
    if (key.length > MAX_KEY_LENGTH) {
      throw Problem.invalidField('Idempotency-Key', `must be at most ${MAX_KEY_LENGTH} characters`);
    }
    const [id, digest] = [`${actor.id} ${key}`, JSON.stringify(request)].map((text) =>
      hash('sha256', text),
    );
    const claim = randomUUID();
    while (!hasLeft()) {
      const won = await this.database.query(
        `INSERT INTO check_replies AS old (id, digest, claim, expires_at) VALUES ($1, $2, $3, now() + $4)
         ON CONFLICT (id) DO UPDATE SET digest = $2, claim = $3, reply = NULL, expires_at = now() + $4
         WHERE old.expires_at < now() RETURNING id`,
        [id, digest, claim, CLAIMED],
      );
      if (won.length > 0) return this.first(id!, claim, attempt);
      const [earlier] = await this.database.query<{ digest: string; reply: string | null }>(
        'SELECT digest, reply FROM check_replies WHERE id = $1',
        [id],
      );
      if (earlier && earlier.digest !== digest) {
        throw new Problem(422, 'This Idempotency-Key was used for another call');
      }
      if (earlier?.reply) return JSON.parse(earlier.reply) as TextReply;
      await sleep(LOOK_MS);
    }
    return undefined;
  }

  private async first(
    id: string,
    claim: string,
    attempt: () => Promise<IdempotentCall | undefined>,
  ): Promise<TextReply | undefined> {
    const keep = (span: string, reply?: string): Promise<unknown[]> =>
      this.database.query(
        `UPDATE check_replies SET expires_at = now() + $3, reply = $4
         WHERE id = $1 AND claim = $2 AND reply IS NULL RETURNING id`,
        [id, claim, span, reply],
      );
    const renewal = setInterval(() => void keep(CLAIMED).catch(() => {}), RENEW_MS);
    let made: IdempotentCall | undefined;
    try {
      made = await attempt();
      const tags = made
        ?.buckets?.()
        .flatMap(([policy, key]) => [tagOf(policy, key), tagOf(policy)]);
      if (made?.undo && (await keep(KEPT, JSON.stringify({ ...made.reply, tags }))).length === 0) {
        throw Problem.conflict('A retry with this Idempotency-Key has taken over');
      }
      if (!made?.undo) await this.forget(id, claim);
      return made?.reply;
    } catch (error) {
      made?.undo?.();
      await this.forget(id, claim);
      throw error;
    } finally {
      clearInterval(renewal);
    }
  }

  /** If this fails, the claim soon ends by itself. */
  private async forget(id: string, claim: string): Promise<void> {
    await this.database
      .query('DELETE FROM check_replies WHERE id = $1 AND claim = $2', [id, claim])
      .catch(() => {});
  }
}
