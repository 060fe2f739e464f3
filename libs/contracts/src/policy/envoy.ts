import { z } from 'zod';

export const MAX_ENVOY_ENTRIES = 16;

const textOfAtMost = (length: number): z.ZodString =>
  z
    .string({ error: 'must be text; put a value such as 007 in quotes' })
    .min(1, 'must not be empty')
    .max(length, `must be at most ${length} characters`);

const envoyEntrySchema = z.strictObject({
  key: textOfAtMost(200),
  /** Unset, any value matches. One that ends in `*` matches those that start so. */
  value: textOfAtMost(512).optional(),
});
export type EnvoyEntry = z.output<typeof envoyEntrySchema>;

/** The descriptors that a policy limits: those of this domain with these entries, in this order. */
export const envoyMatchSchema = z.strictObject({
  domain: textOfAtMost(200),
  entries: z
    .array(envoyEntrySchema)
    .min(1, 'must have an entry')
    .max(MAX_ENVOY_ENTRIES, `must have at most ${MAX_ENVOY_ENTRIES} entries`),
  /** A descriptor's own `hits_addend` is the cost of a finished request, and is charged even into debt. */
  costsAfterwards: z.boolean().optional(),
});
export type EnvoyMatch = z.output<typeof envoyMatchSchema>;

/** What a value must start with to match, or undefined where the entry matches one value only. */
export function prefixOf({ value = '*' }: EnvoyEntry): string | undefined {
  return value.endsWith('*') ? value.slice(0, -1) : undefined;
}

/** Equal for two that match the same descriptors. */
export function envoyMatchId({ domain, entries }: EnvoyMatch): string {
  return JSON.stringify([domain, entries.map(({ key, value = '*' }) => [key, value])]);
}

/** "edge: generic_key=checkout, remote_address" */
export function envoyMatchInWords({ domain, entries }: EnvoyMatch): string {
  const words = entries.map(({ key, value }) => (value === undefined ? key : `${key}=${value}`));
  return `${domain}: ${words.join(', ')}`;
}
