import { ABSENT, type KeyWork, type Stored, type SwapStore } from './key-work';

const SAMPLE_SIZE = 8;

/**
 * Reads a round's keys. While they keep turning out to be new it reads only a sample, and guesses
 * that the rest are new too. A wrong guess fails its swap, and that key is then read.
 */
export class GuessingReader {
  private areKeysNew = false;

  constructor(private readonly store: SwapStore) {}

  /** A key that was not read has undefined. */
  async read(round: KeyWork[]): Promise<{ nowUs: number; stored: (Stored | undefined)[] }> {
    const step = this.areKeysNew ? Math.ceil(round.length / SAMPLE_SIZE) : 1;
    const positions = [...round.keys()].filter((at) => at % step === 0 || !mayGuess(round[at]!));
    const { nowUs, stored: found } = await this.store.read(
      positions.map((at) => round[at]!.address),
    );
    const stored = new Array<Stored | undefined>(round.length);
    let [sampled, absent] = [0, 0];
    positions.forEach((at, index) => {
      stored[at] = found[index];
      if (at % step !== 0) return;
      sampled++;
      if (found[index] === ABSENT) absent++;
    });
    this.areKeysNew = sampled >= SAMPLE_SIZE / 2 && absent >= 0.85 * sampled;
    return { nowUs, stored };
  }
}

function mayGuess({ pending, isRetry }: KeyWork): boolean {
  return !isRetry && pending.length === 1 && pending[0]!.step.createsEntry?.() === true;
}
