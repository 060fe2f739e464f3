/**
 * Hono's handler for AWS Lambda percent-encodes a header that is not ASCII. This undoes exactly that,
 * so that the key is the one which the console and other services know.
 */
export function headerAsSent(value: string | undefined, env: unknown): string | undefined {
  if (!value?.includes('%') || !('lambdaContext' in Object(env))) return value;
  try {
    const decoded = decodeURIComponent(value);
    return /\P{ASCII}/u.test(decoded) && encodeURIComponent(decoded) === value ? decoded : value;
  } catch {
    return value;
  }
}
