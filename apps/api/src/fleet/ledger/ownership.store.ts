import { Injectable } from '@nestjs/common';
import { Database } from '../../platform';

/** How long a claim stands without renewal. Count it from before the call. */
export const CLAIM_LIFETIME_MS = 10_000;
/** A server that now listens where the owner did is its successor, and waits only this long. */
const SUCCESSOR_WAIT_MS = 2000;

export interface OwnershipClaim {
  readonly holder: string;
  /** The machine and port on which the claimant listens, once it does. */
  readonly place: string | undefined;
  /** Nobody else can be running, as with the embedded database. */
  readonly isSole: boolean;
}

export interface Ownership {
  /** The same as before if nobody had the ledger in between. */
  readonly term: number;
  /** Until this claim, no instance held an allowance. */
  readonly wasSettled: boolean;
}

/** Who may grant tokens, decided on the database's clock. */
@Injectable()
export class OwnershipStore {
  constructor(private readonly database: Database) {}

  /** Takes or renews the ledger. */
  async claim({ holder, place, isSole }: OwnershipClaim): Promise<Ownership | undefined> {
    const [owner] = await this.database.query<Ownership>(
      `INSERT INTO ledger_owner AS owner (holder, place, term, renewed_at, is_settled)
       VALUES ($1, $2, 1, clock_timestamp(), false)
       ON CONFLICT (singleton) DO UPDATE
       SET holder = $1, place = $2, renewed_at = clock_timestamp(), is_settled = false,
           term = owner.term + (owner.holder <> $1)::int
       WHERE $3 OR owner.holder = $1 OR owner.renewed_at < clock_timestamp() - interval '1 millisecond' *
         CASE WHEN owner.place = $2 THEN ${SUCCESSOR_WAIT_MS} ELSE ${CLAIM_LIFETIME_MS} END
       RETURNING term, coalesce((SELECT is_settled FROM ledger_owner), true) AS "wasSettled"`,
      [holder, place, isSole],
    );
    return owner;
  }

  async release(holder: string, isSettled: boolean): Promise<void> {
    await this.database.prisma.ledgerOwner.updateMany({
      where: { holder },
      data: { renewedAt: new Date(0), isSettled },
    });
  }
}
