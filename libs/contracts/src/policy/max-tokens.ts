// Apart from the schemas, which the remote limiter is too small to load.

export const MAX_TOKENS = 1e12;
