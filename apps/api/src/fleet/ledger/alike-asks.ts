import { FEWEST_ASKS_TO_COMPARE, areAlike, type Ask } from '@spillway/contracts';
import type { Terms } from '@spillway/engine';
import type { BalanceUpdate } from '@spillway/lease';

const MAX_EXAMPLES = 16;
/** An instance that sends this many at once is far from quiet. */
const BUSY_BATCH = 250;

/**
 * Finds the asks of one batch that differ only in their key. For keys that have no entry and the
 * same limit, those give the same entry and the same answer, so the ledger works that out once.
 */
export class AlikeAsks {
  private readonly examples: { ask: Ask; terms: Terms }[] = [];

  private constructor(private readonly batchSize: number) {}

  static among(asks: Ask[]): AlikeAsks | undefined {
    return asks.length >= FEWEST_ASKS_TO_COMPARE ? new AlikeAsks(asks.length) : undefined;
  }

  /** The first ask that was like this one, which may be this one. */
  exampleOf(ask: Ask, terms: Terms): Ask {
    const { examples } = this;
    for (const example of examples) {
      if (example.terms === terms && areAlike(ask, example.ask)) return example.ask;
    }
    if (examples.unshift({ ask, terms }) > MAX_EXAMPLES) examples.pop();
    return ask;
  }

  /** Whether the keeper is to hear an example's balance for each key that shares it. */
  isWorthRepeating(update: BalanceUpdate): boolean {
    return update.isDue || this.batchSize < BUSY_BATCH;
  }
}
