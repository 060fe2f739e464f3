// The config file of envoyproxy/ratelimit, as its README and its loader define it.
import type { EnvoyEntry, FieldError } from '@spillway/contracts';
import { z } from 'zod';

export const UNITS = ['second', 'minute', 'hour', 'day', 'week', 'month', 'year'] as const;

/** Its loader reads YAML 1.1, where `yes` and `on` are true. */
const flag = z.union([z.boolean(), z.stringbool()], 'must be true or false').nullish();
const list = <Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
const name = z.string('is required').min(1, 'is required');

const COUNT_HELP = 'must be a whole number, from 0';
const limitSchema = z
  .looseObject({
    unit: z
      .string()
      .toLowerCase()
      .pipe(z.enum(UNITS, `must be one of ${UNITS.join(', ')}`))
      .nullish(),
    requests_per_unit: z
      .union(
        [
          z.int().min(0),
          z
            .string()
            .regex(/^\d[\d_]*$/)
            .transform((text) => Number(text.replaceAll('_', ''))),
        ],
        COUNT_HELP,
      )
      .nullish(),
    unlimited: flag,
    name: z.string().nullish(),
    replaces: list(z.looseObject({ name })),
  })
  .superRefine((limit, context) => {
    for (const field of ['unit', 'requests_per_unit'] as const) {
      if (limit.unlimited || (limit[field] ?? undefined) !== undefined) continue;
      context.addIssue({
        code: 'custom',
        path: [field],
        message: 'is required, unless it is unlimited',
      });
    }
  });

const descriptorSchema = z.looseObject({
  key: name,
  value: z.string().nullish(),
  rate_limit: limitSchema.nullish(),
  shadow_mode: flag,
  share_threshold: flag,
  // The console has every key's figures in any case.
  detailed_metric: flag,
  value_to_metric: flag,
  descriptors: list(z.unknown()),
});

const fileSchema = z.looseObject({ domain: name, descriptors: list(z.unknown()) });

/** One descriptor of the file, with those beneath it. */
export interface Rule {
  readonly entry: EnvoyEntry;
  /** Unset: what ends here passes. */
  readonly limit: { unit: (typeof UNITS)[number]; requests: number } | undefined;
  readonly name: string | undefined;
  readonly isShadow: boolean;
  readonly rules: Rule[];
}

/** Reads a file into rules, and names by its path whatever is wrong, and whatever will be lost. */
export class RatelimitFile {
  readonly faults: FieldError[] = [];
  readonly losses: FieldError[] = [];
  readonly domain: string;
  readonly rules: Rule[];

  constructor(value: unknown) {
    const file = this.read(fileSchema, value, []);
    this.domain = file?.domain ?? '';
    this.rules = this.readRules(file?.descriptors ?? [], []);
  }

  private readRules(items: unknown[], above: PropertyKey[]): Rule[] {
    const seen = new Set<string>();
    return items.flatMap((item, index) => {
      const path = [...above, 'descriptors', index];
      const descriptor = this.read(descriptorSchema, item, path);
      if (!descriptor) return [];
      const { key, value, rate_limit: limit } = descriptor;
      const id = JSON.stringify([key, value || '']);
      if (seen.has(id))
        this.faults.push({ field: path.join('.'), message: 'repeats an earlier descriptor' });
      seen.add(id);
      this.noteLosses(descriptor, path);
      return {
        entry: value ? { key, value } : { key },
        limit:
          limit && !limit.unlimited
            ? { unit: limit.unit!, requests: limit.requests_per_unit! }
            : undefined,
        name: limit?.name || undefined,
        isShadow: descriptor.shadow_mode === true,
        rules: this.readRules(descriptor.descriptors, path),
      };
    });
  }

  private noteLosses(descriptor: z.output<typeof descriptorSchema>, path: PropertyKey[]): void {
    const lose = (field: string, message: string): number =>
      this.losses.push({ field: [...path, field].join('.'), message });
    const { rate_limit: limit, share_threshold: isShared, value } = descriptor;
    if (isShared)
      lose('share_threshold', 'is not carried over: each value gets a bucket of its own');
    if (value?.slice(0, -1).includes('*'))
      lose('value', 'has a * before its end, which matches only a *');
    if (!limit) return;
    this.noteUnknown(limitSchema, limit, [...path, 'rate_limit']);
    if (limit.replaces.length > 0)
      lose('rate_limit.replaces', 'is not carried over: both limits will apply');
    if (limit.unit === 'month') lose('rate_limit.unit', 'becomes the calendar month');
    if (limit.unit === 'week') lose('rate_limit.unit', 'becomes the calendar week, from Monday');
    if (limit.unit === 'year')
      lose('rate_limit.unit', 'becomes a steady refill over a year, with no reset');
  }

  private read<Schema extends z.ZodObject>(
    schema: Schema,
    value: unknown,
    path: PropertyKey[],
  ): z.output<Schema> | undefined {
    const { data, error } = schema.safeParse(value);
    for (const issue of error?.issues ?? []) {
      this.faults.push({ field: [...path, ...issue.path].join('.'), message: issue.message });
    }
    if (data) this.noteUnknown(schema, data, path);
    return data;
  }

  private noteUnknown({ shape }: z.ZodObject, value: object, path: PropertyKey[]): void {
    for (const field of Object.keys(value).filter((field) => !Object.hasOwn(shape, field))) {
      this.losses.push({
        field: [...path, field].join('.'),
        message: 'is not known, and is left out',
      });
    }
  }
}
