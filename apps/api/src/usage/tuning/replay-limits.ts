import { Injectable } from '@nestjs/common';
import { Problem } from '../../platform';

/** Runs work unless `most` are running already. */
function atMost(
  most: number,
  what: string,
): <Result>(work: () => Promise<Result>) => Promise<Result> {
  let running = 0;
  return async (work) => {
    if (running >= most) {
      throw new Problem(429, `${most} ${what} are running already. Try again shortly`, {
        headers: { 'retry-after': '1' },
      });
    }
    running++;
    return work().finally(() => running--);
  };
}

/** Replays hold demand in memory, so a replica runs only so many at once. */
@Injectable()
export class ReplayLimits {
  readonly replaying = atMost(4, 'replays');
  readonly diagnosing = atMost(16, 'diagnoses');
}
