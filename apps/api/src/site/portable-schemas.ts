import type { OpenAPIObject } from '@nestjs/swagger';

type Keywords = Record<string, unknown>;

/** Python's `re` has no Unicode classes. Go's and Rust's engines, as in pydantic, cannot look around. */
const ONLY_FOR_JAVASCRIPT = /\\[pP]\{|\(\?<?[=!]/;

/** Without a format, generators for Java, Go and C# choose 32 bits. */
const NUMBER_FORMATS = new Map<unknown, string>([
  ['integer', 'int64'],
  ['number', 'double'],
]);

function withPortablePattern(name: string, schema: Keywords): Keywords {
  const { pattern, ...rest } = schema;
  if (typeof pattern !== 'string') return schema;
  // A client reads such a field into a date or a UUID, to which it cannot apply a pattern.
  if (rest.format) return rest;
  // Swagger UI would show random characters that match.
  if (!rest.default) rest.example ??= name === 'email' ? 'ada@example.com' : 'example';
  return { ...rest, [ONLY_FOR_JAVASCRIPT.test(pattern) ? 'x-pattern' : 'pattern']: pattern };
}

function withNumberFormat(schema: Keywords): Keywords {
  const format = NUMBER_FORMATS.get(schema.type);
  return format ? { format, ...schema } : schema;
}

/** OpenAPI 3.0.3 says that `nullable` does not add to a list of values. */
function withNullInEnum(schema: Keywords): Keywords {
  if (schema.nullable !== true || !Array.isArray(schema.enum)) return schema;
  return { ...schema, enum: [...new Set([...schema.enum, null])] };
}

/** A later server may add fields to a reply, which a client must not refuse. */
function withOpenObjects(replies: Keywords): Keywords {
  return JSON.parse(JSON.stringify(replies), (name, value: unknown) =>
    name === 'additionalProperties' && value === false ? undefined : value,
  ) as Keywords;
}

/** Restates what zod wrote for JavaScript, so that a client in any language can be generated from it. */
export function withPortableSchemas(document: OpenAPIObject): OpenAPIObject {
  return JSON.parse(JSON.stringify(document), (name, value: Keywords | null) => {
    if (typeof value !== 'object' || value === null) return value;
    if (name === 'responses' || name === 'Problem') return withOpenObjects(value);
    return withNullInEnum(withNumberFormat(withPortablePattern(name, value)));
  }) as OpenAPIObject;
}
