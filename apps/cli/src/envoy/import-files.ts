import { configPolicySchema, MAX_CONFIG_BYTES, type FieldError } from '@spillway/contracts';
import { z } from 'zod';
import { readConfig } from '../commands/config';
import { Failure } from '../failure';
import { inputName, readInput } from '../files';
import { RatelimitFile, type Rule } from './ratelimit-file';
import { DomainImport, type Policies } from './to-policies';

/** As Istio's guide and the Helm charts hold the files. */
const configMapSchema = z.object({
  kind: z.literal('ConfigMap'),
  data: z.record(z.string(), z.string()),
});

export interface EnvoyImport {
  policies: Policies;
  losses: (FieldError & { file: string })[];
}

/** Several files may share a domain, as that service can be set to allow. */
export async function importFiles(paths: string[]): Promise<EnvoyImport> {
  const result: EnvoyImport = { policies: {}, losses: [] };
  const rulesByDomain = new Map<string, Rule[]>();

  async function read(file: string, bytes: Buffer): Promise<void> {
    const document = await readConfig(file, bytes);
    const inner = configMapSchema.safeParse(document.value).data?.data;
    if (inner) {
      for (const [name, text] of Object.entries(inner))
        await read(`${file} (${name})`, Buffer.from(text));
      return;
    }
    const { domain, rules, faults, losses } = new RatelimitFile(document.value);
    const earlier = rulesByDomain.get(domain) ?? [];
    const entries = new Set(earlier.map(({ entry }) => JSON.stringify(entry)));
    rules.forEach(({ entry }, index) => {
      if (!entries.has(JSON.stringify(entry))) return;
      faults.push({
        field: `descriptors.${index}`,
        message: 'repeats a descriptor of an earlier file',
      });
    });
    if (faults.length > 0) {
      throw Object.assign(new Failure(`${file} cannot be read`), {
        file,
        errors: document.withLines(faults),
      });
    }
    result.losses.push(...document.withLines(losses).map((loss) => ({ ...loss, file })));
    rulesByDomain.set(domain, [...earlier, ...rules]);
  }

  for (const path of paths) await read(inputName(path), await readInput(path, MAX_CONFIG_BYTES));
  for (const [domain, rules] of rulesByDomain)
    new DomainImport(domain, result.policies).addAll(rules);
  for (const [name, policy] of Object.entries(result.policies)) {
    const [issue] = configPolicySchema.safeParse(policy).error?.issues ?? [];
    if (issue)
      throw new Failure(
        `The policy ${name} cannot be made: ${issue.path.join('.')} ${issue.message}`,
      );
  }
  return result;
}
