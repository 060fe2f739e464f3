// Apart from the schemas, which the remote limiter is too small to load.

/** Of calls, of follow-ups and of repeated rejections, each. */
export const MAX_PER_BATCH = 250;

/** Of one rejection, or of one kind of call in an outage, in one report. */
export const MAX_REPEATS = 1000;

/** As in the SDK, a key longer than a stored one is shortened, not refused. */
export const MAX_CHECKED_KEY_LENGTH = 8192;
