import { Injectable } from '@nestjs/common';
import type { Policy } from '@spillway/contracts';
import { Database, toStoredText, type Transaction } from '../../platform';
import { hashStoredParentKeys } from '../../policies';
import type { LostReporter } from '../../usage';
import type { InstanceRecord } from './fleet-instance';

/** A write may commit this long after the time that it is stamped with. */
const COMMIT_LAG = `interval '5 seconds'`;

export interface Replica {
  readonly id: string;
  readonly host: string;
  readonly seenAt: Date;
  readonly silentMs: number;
}

/** Users' text is stored as JSON text, which escapes all that PostgreSQL cannot hold. */
@Injectable()
export class RosterStore {
  constructor(private readonly database: Database) {}

  async beat(id: string, host: string): Promise<void> {
    await this.database.query(
      `INSERT INTO fleet_replicas (id, host, seen_at) VALUES ($1, $2, now())
       ON CONFLICT (id) DO UPDATE SET seen_at = now()`,
      [id, toStoredText(host)],
    );
  }

  async retire(id: string): Promise<void> {
    await this.database.prisma.fleetReplica.deleteMany({ where: { id } });
  }

  async replicas(): Promise<{ replicas: Replica[]; readAt: Date | undefined }> {
    const replicas = await this.database.query<Replica & { now: Date }>(
      `SELECT id, host, now(), seen_at AS "seenAt",
         extract(epoch FROM now() - seen_at)::float8 * 1000 AS "silentMs"
       FROM fleet_replicas ORDER BY host, id`,
    );
    return { replicas, readAt: replicas[0]?.now };
  }

  /** That an instance is lost does not replace another replica's word that it is there. */
  async save(instances: InstanceRecord[]): Promise<void> {
    await this.database.query(
      `INSERT INTO fleet_instances AS stored (id, replica_id, status, declaration, member, updated_at)
       SELECT *, now() FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[]) ORDER BY 1
       ON CONFLICT (id) DO UPDATE
       SET (replica_id, status, declaration, member, updated_at) =
         (excluded.replica_id, excluded.status, excluded.declaration, excluded.member, now())
       WHERE excluded.status <> 'lost' OR stored.replica_id = excluded.replica_id`,
      [
        instances.map(({ id }) => id),
        instances.map(({ replica }) => replica),
        instances.map(({ status }) => status),
        instances.map(({ declaration }) => declaration),
        instances.map((instance) => JSON.stringify(instance)),
      ],
    );
  }

  async changedElsewhere(replicaId: string, since: Date): Promise<InstanceRecord[]> {
    const rows = await this.database.query<{ member: string }>(
      `SELECT member FROM fleet_instances
       WHERE replica_id <> $1 AND updated_at > $2::timestamptz - ${COMMIT_LAG}`,
      [replicaId, since],
    );
    return rows.map(({ member }) => JSON.parse(member) as InstanceRecord);
  }

  async saveDeclaration(digest: string, policies: Policy[]): Promise<void> {
    await this.database.query(
      `INSERT INTO fleet_declarations (digest, policies, updated_at) VALUES ($1, $2, now())
       ON CONFLICT (digest) DO UPDATE SET updated_at = now()`,
      [digest, JSON.stringify(policies)],
    );
  }

  async declaration(digest: string): Promise<Policy[] | undefined> {
    const row = await this.database.prisma.fleetDeclaration.findUnique({ where: { digest } });
    return row ? (JSON.parse(row.policies) as Policy[]) : undefined;
  }

  hashParentKeys(parent: string): Promise<void> {
    const column = {
      table: 'fleet_declarations',
      id: 'digest',
      column: 'policies',
      type: 'text',
    } as const;
    return hashStoredParentKeys(this.database, column, parent);
  }

  /** Returns those that went without a goodbye, each as of the last sign of life. */
  async deleteOlderThan(tx: Transaction, ageMs: number): Promise<LostReporter[]> {
    const lost = await tx.$queryRaw<{ id: string; seenAt: Date; member: string | null }[]>`
      WITH cutoff AS (SELECT now() - ${ageMs}::int * interval '1 millisecond' AS at),
      replicas AS (DELETE FROM fleet_replicas USING cutoff WHERE seen_at < at RETURNING id, seen_at),
      instances AS (
        DELETE FROM fleet_instances USING cutoff WHERE updated_at < at
          AND NOT (status = 'connected' AND replica_id IN (SELECT id FROM fleet_replicas))
        RETURNING id, status, member, updated_at),
      declarations AS (
        DELETE FROM fleet_declarations USING cutoff
        WHERE updated_at < at AND digest NOT IN (SELECT declaration FROM fleet_instances))
      SELECT id, seen_at AS "seenAt", NULL AS member FROM replicas
      UNION ALL
      SELECT id, greatest(updated_at, seen_at), member
      FROM instances LEFT JOIN usage_cursors ON instance_id = id WHERE status <> 'closed'`;
    return lost.map(({ member, ...reporter }) => ({
      ...reporter,
      declared: member === null ? null : (JSON.parse(member) as InstanceRecord).declared,
    }));
  }
}
