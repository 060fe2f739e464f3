import { configFileSchema } from '@spillway/contracts';
import { z } from 'zod';
import { parseOrRefuse, Problem } from '../../platform/problem';
import type { ConfigSection } from '../policy-hooks';
import { readPolicies, unreadPoliciesSchema, type WantedPolicy } from './read-policies';
import { parseTemplated, withoutExtensions } from './templated';

type Section = Pick<ConfigSection, 'name' | 'itemSchema'>;

/** What a config file asks for. A list that it leaves out is absent here too. */
export interface WantedConfig {
  policies: Map<string, WantedPolicy> | undefined;
  items: Map<string, { name: string }[]>;
}

export function schemaOfFile(sections: Section[]): z.ZodObject {
  const lists = sections.map(
    ({ name, itemSchema }) => [name, z.array(itemSchema).optional()] as const,
  );
  return z.strictObject({ ...configFileSchema.shape, ...Object.fromEntries(lists) });
}

/** Checks all that does not depend on what a server holds, or throws the Problem that lists the faults. */
export async function readFile(body: unknown, sections: Section[]): Promise<WantedConfig> {
  const outline = withoutExtensions(body ?? {});
  const schema: z.ZodType<Record<string, unknown>> = schemaOfFile(sections).extend({
    policies: unreadPoliciesSchema,
  });
  const file = parseTemplated(schema, outline).data ?? parseOrRefuse(schema, outline, 'file');
  const items: WantedConfig['items'] = new Map();
  for (const section of sections) {
    const listed = file[section.name] as { name: string }[] | undefined;
    if (!listed) continue;
    const names = new Set<string>();
    const twice = listed.findIndex(({ name }) => names.size === names.add(name).size);
    if (twice >= 0)
      throw Problem.invalidField(`${section.name}.${twice}.name`, 'is in the file twice');
    items.set(section.name, listed);
  }
  const policies = file.policies as Record<string, unknown> | undefined;
  return { policies: policies && (await readPolicies(policies)), items };
}
