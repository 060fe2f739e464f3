// Apart from the schemas, which the remote limiter is too small to load.

/** Of calls, of follow-ups and of repeated refusals, each. */
export const MOST_PER_BATCH = 250;

/** Of one refusal, in one report. */
export const MOST_REPEATS = 1000;
