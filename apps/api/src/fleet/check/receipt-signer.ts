import { Injectable, type OnModuleInit } from '@nestjs/common';
import type { BillRecord, Decision } from '@spillway/engine';
import { hash, timingSafeEqual } from 'node:crypto';
import { Database, Identity, Problem } from '../../platform';

/** Long enough for a job that queues for a day and then runs. */
export const RECEIPT_LIFETIME_MS = 48 * 3_600_000;

export interface Receipt {
  readonly id: string;
  readonly replicaId: string;
  readonly expiresAt: Date;
  readonly bill: BillRecord;
}

type Content = [replicaId: string, number: number, issuedAtS: number, bill: BillRecord];

/** A receipt holds its call's whole bill, so that an admission stores nothing and any replica can read it. */
@Injectable()
export class ReceiptSigner implements OnModuleInit {
  private secret!: string;
  private issued = 0;

  constructor(
    private readonly database: Database,
    private readonly identity: Identity,
  ) {}

  async onModuleInit(): Promise<void> {
    const { receiptSecret } = this.database.prisma;
    await receiptSecret.createMany({
      data: { secret: crypto.randomUUID() + crypto.randomUUID() },
      skipDuplicates: true,
    });
    this.secret = (await receiptSecret.findFirstOrThrow()).secret;
  }

  issue(decision: Decision): string {
    const issuedAtS = Math.ceil(Date.now() / 1000);
    const content: Content = [
      this.identity.replicaId,
      ++this.issued,
      issuedAtS,
      decision.toRecord(),
    ];
    const text = Buffer.from(JSON.stringify(content)).toString('base64url');
    return `${text}.${this.signatureOf(text)}`;
  }

  read(receipt: string): Receipt {
    const text = receipt.slice(0, receipt.indexOf('.'));
    const [given, genuine] = [
      Buffer.from(receipt),
      Buffer.from(`${text}.${this.signatureOf(text)}`),
    ];
    if (given.length !== genuine.length || !timingSafeEqual(given, genuine)) {
      throw Problem.invalidField('receipt', 'is not one that this installation gave');
    }
    const [replicaId, number, issuedAtS, bill] = JSON.parse(
      Buffer.from(text, 'base64url').toString(),
    ) as Content;
    const expiresAt = new Date(issuedAtS * 1000 + RECEIPT_LIFETIME_MS);
    if (expiresAt.getTime() < Date.now()) throw Problem.invalidField('receipt', 'has expired');
    return { id: `${replicaId}/${number}`, replicaId, expiresAt, bill };
  }

  /** SHA-512/256 cannot be extended, so a secret in front makes it a MAC, far cheaper than Node's HMAC. */
  private signatureOf(text: string): string {
    return hash('sha512-256', this.secret + text, 'base64url');
  }
}
