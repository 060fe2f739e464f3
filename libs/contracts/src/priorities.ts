// Apart from the schemas, whose library the remote limiter is too small to load.

/** Highest first. */
export const PRIORITIES = ['high', 'normal', 'low'] as const;
export type Priority = (typeof PRIORITIES)[number];

export const MAX_TENANT_LENGTH = 256;
