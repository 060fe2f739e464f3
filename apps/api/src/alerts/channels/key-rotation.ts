import { Injectable, type OnModuleInit } from '@nestjs/common';
import { plural, type ChannelInput } from '@spillway/contracts';
import { z } from 'zod';
import { Database, Logger, Settings, StartupError, type Transaction } from '../../platform';
import { AlertSetup } from '../alert-setup';
import { ConfigCipher } from './config-cipher';

const DELETE_LOCKED = 'SPILLWAY_DELETE_LOCKED_CHANNELS';
const KEY_CHECK = { name: 'key check', type: 'webhook' } as ChannelInput;

/** At each start, puts every channel under the present key, all or none. */
@Injectable()
export class KeyRotation implements OnModuleInit {
  private readonly deletesLocked: boolean;

  constructor(
    private readonly database: Database,
    private readonly setup: AlertSetup,
    private readonly cipher: ConfigCipher,
    private readonly logger: Logger,
    settings: Settings,
  ) {
    const flag = z.stringbool({ error: 'must be true or false' }).default(false);
    this.deletesLocked = settings.read(DELETE_LOCKED, flag);
  }

  async onModuleInit(): Promise<void> {
    const channels = await this.database.transaction((tx) => this.rotate(tx));
    if (channels === 0) return;
    // Until then the table's file and its statistics still hold the rows as they were.
    await this.database.query('VACUUM (FULL, ANALYZE, SKIP_LOCKED) alert_channels');
    const done = this.cipher.hasKey ? 'Encrypted' : 'Decrypted';
    this.logger.info({ channels }, `${done} the secrets of alert channels`);
  }

  private async rotate(tx: Transaction): Promise<number> {
    await this.setup.lock(tx);
    const rows = await tx.alertChannel.findMany({ select: { id: true, name: true, config: true } });
    const outdated = rows
      .filter(({ config }) => !this.cipher.isCurrent(config))
      .map((row) => ({ ...row, config: this.cipher.fromStored(row.config) }));
    const locked = outdated.filter(({ config }) => !config).length;
    if (locked > 0 && !this.deletesLocked)
      throw this.refusal(`the encrypted secrets of ${plural(locked, 'alert channel')}`);
    await this.rotateCheck(tx);

    for (const { id, name, config } of outdated) {
      if (config) {
        await tx.alertChannel.update({
          where: { id },
          data: { config: this.cipher.toStored(config) },
        });
        continue;
      }
      await tx.$executeRaw`
        UPDATE alert_rules SET channel_ids = array_remove(channel_ids, ${id}), version = version + 1, round = round + 1
        WHERE ${id} = ANY(channel_ids)`;
      await tx.alertChannel.delete({ where: { id } });
      this.logger.warn({ channel: name }, 'Deleted an alert channel that no key opens');
    }
    return outdated.length - locked;
  }

  /**
   * Without it, replicas with different keys could all start while there is no channel. One would
   * then be unable to send alerts, or would store the first channel's secrets in the clear.
   */
  private async rotateCheck(tx: Transaction): Promise<void> {
    const data = { sealed: this.cipher.toStored(KEY_CHECK) };
    if (this.cipher.hasKey) await tx.secretKeyCheck.createMany({ data, skipDuplicates: true });
    const check = await tx.secretKeyCheck.findFirst();
    if (!check || this.cipher.isCurrent(check.sealed)) return;
    if (!this.cipher.fromStored(check.sealed) && !this.deletesLocked)
      throw this.refusal('what an earlier start encrypted');
    if (this.cipher.hasKey) await tx.secretKeyCheck.updateMany({ data });
    else await tx.secretKeyCheck.deleteMany();
  }

  private refusal(secrets: string): StartupError {
    const [fault, variable] = this.cipher.hasKey
      ? [`does not open ${secrets}`, 'it, or SPILLWAY_PREVIOUS_SECRET_KEY,']
      : [`is not set, and the database holds ${secrets}`, 'it'];
    return new StartupError(
      `SPILLWAY_SECRET_KEY ${fault}. Nothing was changed. Set ${variable} to the key that was in use, or ${DELETE_LOCKED}=true if that is lost`,
    );
  }
}
