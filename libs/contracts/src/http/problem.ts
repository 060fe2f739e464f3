import { z } from 'zod';

export const fieldErrorSchema = z.object({
  /** A dotted path, such as `plans.pro.capacity`. */
  field: z.string(),
  message: z.string(),
  /** For an uploaded file, the line at fault. */
  line: z.number().optional(),
  /** Where there are several files, the one that has that line. */
  file: z.string().optional(),
});
export type FieldError = z.output<typeof fieldErrorSchema>;

/** RFC 9457. */
export const problemSchema = z.looseObject({
  type: z.string(),
  title: z.string(),
  status: z.number(),
  detail: z.string(),
  errors: z.array(fieldErrorSchema).optional(),
});
export type Problem = z.output<typeof problemSchema>;
