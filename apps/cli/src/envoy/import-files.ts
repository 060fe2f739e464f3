import { configPolicySchema, MAX_CONFIG_BYTES, type FieldError } from '@spillway/contracts';
import type { ConfigDocument } from '@spillway/contracts/config-file';
import { z } from 'zod';
import { readDocuments } from '../commands/config';
import { Failure } from '../failure';
import { inputName, readInput } from '../files';
import { RatelimitFile, type Rule } from './ratelimit-file';
import { DomainImport, type Policies } from './to-policies';

/** Istio's guide and the Helm charts hold the files in a ConfigMap, often beside other resources. */
const resourceSchema = z.object({
  kind: z.string(),
  data: z.record(z.string(), z.string()).catch({}),
  items: z.array(z.unknown()).catch([]),
});

/** The files in a Kubernetes resource, or in a list of them, that are meant for the rate-limit service. */
function filesIn(resource: unknown): [name: string, text: string][] {
  const { kind, data = {}, items = [] } = resourceSchema.safeParse(resource).data ?? {};
  if (kind !== 'ConfigMap') return items.flatMap(filesIn);
  return Object.entries(data).filter(([, text]) => /\b(domain|descriptors)["']?\s*:/.test(text));
}

export interface EnvoyImport {
  policies: Policies;
  losses: (FieldError & { file: string })[];
}

/** Several files may share a domain, as that service can be set to allow. */
export async function importFiles(paths: string[]): Promise<EnvoyImport> {
  const result: EnvoyImport = { policies: {}, losses: [] };
  const rulesByDomain = new Map<string, Rule[]>();

  async function read(file: string, bytes: Buffer): Promise<void> {
    for (const document of await readDocuments(file, bytes)) {
      if (!resourceSchema.safeParse(document.value).success) add(file, document);
      for (const [name, text] of filesIn(document.value))
        await read(`${file} (${name})`, Buffer.from(text));
    }
  }

  function add(file: string, document: ConfigDocument): void {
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
  if (rulesByDomain.size === 0) throw new Failure('No ConfigMap here holds a file with a domain');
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
