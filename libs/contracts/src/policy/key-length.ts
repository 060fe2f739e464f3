// Apart from the schemas, which the remote limiter is too small to load.

/** In UTF-16 units. At three bytes each, a key still fits a PostgreSQL index entry. */
export const MAX_KEY_LENGTH = 512;
