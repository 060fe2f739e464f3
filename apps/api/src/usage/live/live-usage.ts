import { Injectable } from '@nestjs/common';
import { Jobs } from '../../platform';
import { UsageJournalStore } from '../storage/journal.store';
import { PagesStore } from '../storage/pages.store';
import { LiveStream } from './live-stream';

const LOOK_MS = 500;

/** Watches the database, where every replica's reports meet, and tells the streams of new usage. */
@Injectable()
export class LiveUsage {
  private lastStored = '';
  private resting = false;

  constructor(
    private readonly stream: LiveStream,
    private readonly journal: UsageJournalStore,
    private readonly pages: PagesStore,
    jobs: Jobs,
  ) {
    jobs.every('live-usage', LOOK_MS, () => stream.watched && this.look());
  }

  /** It looks twice a second, so that events are prompt, and rests for one look after sending. */
  private async look(): Promise<void> {
    if (this.resting) return void (this.resting = false);
    const stored = `${(await this.journal.backlog()).bytes} ${(await this.pages.state()).version}`;
    if (stored === this.lastStored) return;
    this.stream.send({ type: 'usage', at: new Date().toISOString() });
    this.lastStored = stored;
    this.resting = true;
  }
}
