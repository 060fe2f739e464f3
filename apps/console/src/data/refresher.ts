import type { Query, QueryClient } from '@tanstack/react-query';
import type { Topic } from './queries';

const DEFAULT_USAGE_GAP_MS = 2000;
const CHANGE_GAP_MS = 300;
const CATCH_UP_GAP_MS = 5000;
/** After a read, the server is spared that query for so many times as long as it took. */
const REST_PER_READ = 2;
const LONGEST_REST_MS = 30_000;

type Announcement = Topic | 'everything';

function gapAfter(announcement: Announcement, { meta, state }: Query): number | undefined {
  const { topics = [], everyMs = DEFAULT_USAGE_GAP_MS } = meta ?? {};
  if (announcement !== 'everything') {
    if (!topics.includes(announcement)) return undefined;
    return announcement === 'usage' ? everyMs : CHANGE_GAP_MS;
  }
  if (!meta) return undefined;
  // Every page load opens a stream, which must not double the most expensive reads.
  const isReadAnyway = topics.includes('usage') && state.status !== 'error';
  return isReadAnyway ? Math.min(everyMs, CATCH_UP_GAP_MS) : CHANGE_GAP_MS;
}

/** Turns announcements into reads: none is lost, and however many come, reads keep their distance. */
export class Refresher {
  /** Each query that is out of date, and how long after its last answer it may be read again. */
  private readonly gapsMs = new Map<Query, number>();
  private readonly restsMs = new WeakMap<Query, number>();

  constructor(private readonly client: QueryClient) {}

  announce(announcement: Announcement): void {
    for (const query of this.client.getQueryCache().findAll({ type: 'active' })) {
      const gapMs = gapAfter(announcement, query);
      if (gapMs === undefined) continue;
      this.gapsMs.set(query, Math.min(gapMs, this.gapsMs.get(query) ?? Infinity));
    }
  }

  /** A read in flight may have begun before the announcement, so it never counts as the answer. */
  readWhatIsDue(nowMs: number): void {
    // One's own change is announced before its reply comes, and would look like someone else's.
    if (this.client.isMutating() > 0) return;
    for (const [query, gapMs] of this.gapsMs) {
      const { fetchStatus, dataUpdatedAt, errorUpdatedAt } = query.state;
      const dueAtMs =
        Math.max(dataUpdatedAt, errorUpdatedAt) + Math.max(gapMs, this.restsMs.get(query) ?? 0);
      if (query.isActive() && (fetchStatus !== 'idle' || nowMs < dueAtMs)) continue;
      this.gapsMs.delete(query);
      void this.read(query);
    }
  }

  private async read(query: Query): Promise<void> {
    const startedAtMs = Date.now();
    await this.client.refetchQueries({ queryKey: query.queryKey, exact: true, type: 'active' });
    // A failure may have taken as long as an outage, which says nothing of the query's cost.
    const tookMs = query.state.status === 'error' ? 0 : Date.now() - startedAtMs;
    this.restsMs.set(query, Math.min(REST_PER_READ * tookMs, LONGEST_REST_MS));
  }
}
