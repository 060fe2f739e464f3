// The two sides are upgraded at different times, so each reads policies that the other's release wrote.
import type { z } from 'zod';
import { policyFieldsSchema, type Policy } from '../policy';

export type KnownPart<Value> =
  | { value: Value; unknownFields: string[]; fault?: undefined }
  | { value?: undefined; fault: string };

/** Reads `input` without the fields, at any depth, that the schema lacks. It deletes them from `input`. */
export function readKnownPart<Value>(schema: z.ZodType<Value>, input: unknown): KnownPart<Value> {
  const unknownFields: string[] = [];
  for (;;) {
    const { success, data, error } = schema.safeParse(input);
    if (success) return { value: data, unknownFields };
    for (const issue of error.issues) {
      if (issue.code !== 'unrecognized_keys') {
        return { fault: `${issue.path.join('.')}: ${issue.message}` };
      }
      const owner = issue.path.reduce((outer, name) => Reflect.get(outer, name), input as object);
      for (const name of issue.keys) {
        Reflect.deleteProperty(owner, name);
        unknownFields.push([...issue.path, name].join('.'));
      }
    }
  }
}

let defaults: Record<string, unknown> | undefined;

/** A policy travels without its defaults, so a field that an older SDK lacks comes only where it is used. */
export function withoutDefaults(policy: Policy): Partial<Policy> {
  const unset = (defaults ??= {
    ...policyFieldsSchema.parse({ capacity: 0 }),
    capacity: undefined,
  });
  return Object.fromEntries(
    Object.entries(policy).filter(
      ([field, value]) => JSON.stringify(value) !== JSON.stringify(unset[field]),
    ),
  );
}
