import { z } from 'zod';
import { policyFieldsSchema, policyNameSchema } from '../../policy';
import { pageQuerySchema } from '../page';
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
  /** A link to the file. All that the file lists is then marked as managed there. */
  source: z
    .url({ protocol: /^https?$/, error: 'must be an http or https link to the file', abort: true })
    .max(500)
    .refine(
      (link) => !/^[^/]*\/\/[^/]*@/.test(link),
      'must hold no user or password, since every viewer sees it',
    )
    .optional(),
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

/** What has been changed live in something that a file manages, since that file was last applied. */
export const driftSchema = z.object({
  /** `before` is what the file said, and `after` what is live. */
  fields: z.array(z.object({ field: z.string(), before: z.unknown(), after: z.unknown() })),
  isDeleted: z.boolean(),
});

/**
 * GET /config/managed (viewer) → Page<ManagedItem>, by section and name.
 * DELETE /config/managed/{id} (operator) → 204. It is no longer marked, and stays as it is.
 */
export const managedItemSchema = driftSchema.extend({
  /** The section, a dot and the name: `policies.api`. */
  id: z.string(),
  section: z.string(),
  name: z.string(),
  source: z.string(),
  appliedAt: z.iso.datetime(),
  /** Whether the file lists the policy's permanent overrides too. */
  managesOverrides: z.boolean(),
});
export type ManagedItem = z.output<typeof managedItemSchema>;

export const managedQuerySchema = pageQuerySchema.extend({
  section: z.string().max(64).optional(),
  name: z.string().max(200).optional(),
});
export type ManagedQuery = z.output<typeof managedQuerySchema>;

/** The live changes that an apply undoes. */
export const undoneDriftSchema = driftSchema.extend({
  section: z.string(),
  name: z.string(),
  /** The keys of permanent overrides, among those that the diff lists. */
  overrides: z.array(z.string()),
});
export type UndoneDrift = z.output<typeof undoneDriftSchema>;

export const changeDiffSchema = z.object({
  items: z.array(itemDiffSchema),
  /** Of the rollback of a change to customers. */
  customers: customerChangesSchema.optional(),
  /** Of an apply. */
  drift: z.array(undoneDriftSchema).optional(),
  /** What `prune` would have deleted. For overrides, `name` is their policy. */
  kept: z.array(z.object({ section: z.string(), name: z.string(), count: z.number() })),
  /** Of a dry run; see PreviewQuery. */
  fingerprint: z.string().nullable(),
  change: changeReceiptSchema,
});
export type ChangeDiff = z.output<typeof changeDiffSchema>;
