import { z } from 'zod';

/** Top-level blocks with such a name hold YAML anchors, as in Compose and OpenAPI files. */
export const EXTENSION = /^x-/;

const PLAIN_VALUES: Record<string, RegExp> = {
  // "1.000" is left alone, since it is a thousand to some.
  number: /^(?![1-9]\d{0,2}\.\d{3}$)(?:0|[1-9]\d*)(?:\.\d+)?(?:e\+?\d+)?$/i,
  boolean: /^(?:true|false)$/i,
};

export function withoutExtensions(file: unknown): unknown {
  if (!z.core.util.isObject(file)) return file;
  return Object.fromEntries(Object.entries(file).filter(([name]) => !EXTENSION.test(name)));
}

/** Templates quote every value. Where the schema wants a number or a flag, this unquotes it in place. */
export function parseTemplated<Value>(
  schema: z.ZodType<Value>,
  value: unknown,
): z.ZodSafeParseResult<Value> {
  const result = schema.safeParse(value);
  let unquoted = false;
  for (const issue of result.error?.issues ?? []) {
    const name = issue.path.at(-1);
    if (issue.code !== 'invalid_type' || name === undefined) continue;
    const owner = z.core.util.getElementAtPath(value, issue.path.slice(0, -1) as string[]);
    const text: unknown = owner?.[name];
    if (typeof text !== 'string' || !PLAIN_VALUES[issue.expected]?.test(text.trim())) continue;
    owner[name] = JSON.parse(text.toLowerCase());
    unquoted = true;
  }
  return unquoted ? schema.safeParse(value) : result;
}
