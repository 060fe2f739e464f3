import { z } from 'zod';
import { policyFieldsSchema, policyNameSchema } from '../../policy';
import {
  changeReceiptSchema,
  overrideCountsSchema,
  previewQuerySchema,
  queryFlagSchema,
} from './change';
import { customerChangesSchema } from './customers';
import { overrideChangeSchema, writtenOverrideSchema } from './overrides';

export const MAX_CONFIG_BYTES = 16 * 1024 * 1024;
/** Larger sets belong in CSV, which the server can read a little at a time. */
export const MAX_OVERRIDES_IN_CONFIG = 10_000;

export const configPolicySchema = policyFieldsSchema.extend({
  /** Left out, the policy's overrides are not managed by the file. */
  overrides: z.array(writtenOverrideSchema).max(MAX_OVERRIDES_IN_CONFIG).optional(),
});

/**
 * Policies as code. Other features add lists beside `policies`, such as `alertRules`.
 * GET /config/schema (anyone) → the JSON Schema of the whole file.
 */
export const configFileSchema = z.looseObject({
  $schema: z.string().optional(),
  policies: z.record(policyNameSchema, configPolicySchema).optional(),
});
export type ConfigFile = z.input<typeof configFileSchema>;

/** GET /config (viewer) → ConfigExport. Defaults and temporary overrides are left out. */
export const configExportQuerySchema = z.object({ overrides: queryFlagSchema.default(true) });
export type ConfigExportQuery = z.output<typeof configExportQuerySchema>;

export const configExportSchema = z.object({
  config: configFileSchema,
  /** Policies with too many overrides for the file to hold. */
  overridesLeftOut: z.array(z.string()),
});
export type ConfigExport = z.input<typeof configExportSchema>;

/** POST /config/apply (operator), a ConfigFile as JSON → ChangeDiff. One change, all or nothing. */
export const applyQuerySchema = previewQuerySchema.extend({
  /** Delete what the file's lists do not hold. A list that it leaves out is never touched. */
  prune: queryFlagSchema.default(false),
});
export type ApplyQuery = z.output<typeof applyQuerySchema>;

const fieldsSchema = z.record(z.string(), z.unknown()).nullable();

export const itemDiffSchema = z.object({
  /** `policies`, or another list of the file. */
  section: z.string(),
  name: z.string(),
  /** `null` where it does not exist. They are equal when only its overrides change. */
  before: fieldsSchema,
  after: fieldsSchema,
  overrides: overrideCountsSchema.extend({ changes: z.array(overrideChangeSchema) }).optional(),
});
export type ItemDiff = z.output<typeof itemDiffSchema>;

export const changeDiffSchema = z.object({
  items: z.array(itemDiffSchema),
  /** Of the rollback of a change to customers. */
  customers: customerChangesSchema.optional(),
  /** What `prune` would have deleted. For overrides, `name` is their policy. */
  kept: z.array(z.object({ section: z.string(), name: z.string(), count: z.number() })),
  /** Of a dry run; see PreviewQuery. */
  fingerprint: z.string().nullable(),
  change: changeReceiptSchema,
});
export type ChangeDiff = z.output<typeof changeDiffSchema>;
