// A bundle of its own, which `spillway validate` loads: the server's checks, with no server.
// Nothing that it reaches may import the platform's index, which takes a second to load Nest and Prisma.
import {
  alertRuleFaults,
  parentFault,
  policyFaults,
  policyWarnings,
  portableAlertRuleSchema,
  type FieldError,
  type Policy,
  type PortableAlertRule,
} from '@spillway/contracts';
import { Problem } from '../../platform/problem';
import { readFile, type WantedConfig } from './read-file';
import type { WantedPolicy } from './read-policies';

const RULES = { name: 'alertRules', itemSchema: portableAlertRuleSchema };

export interface Validation {
  errors: FieldError[];
  warnings: FieldError[];
}

export async function validate(file: unknown): Promise<Validation> {
  try {
    return checkAsAWhole(await readFile(file, [RULES]));
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return {
      errors: error.toDocument().errors ?? [{ field: '', message: error.message }],
      warnings: [],
    };
  }
}

function checkAsAWhole({
  policies = new Map<string, WantedPolicy>(),
  items,
}: WantedConfig): Validation {
  const found: Validation = { errors: [], warnings: [] };
  const needs = (field: string, policy: string | undefined): void => {
    if (policy === undefined || policies.has(policy)) return;
    found.warnings.push({
      field,
      message: `"${policy}" is not in the file, so the server must have it`,
    });
  };
  for (const [name, { policy, overrides }] of policies) {
    const under = (fault: FieldError): FieldError => ({
      ...fault,
      field: `policies.${name}.${fault.field}`,
    });
    // A parent that only the server has is taken to end the chain.
    const parentNamed = (parent: string): Policy =>
      policies.get(parent)?.policy ?? { ...policy, parent: undefined };
    const ofChain = parentFault(policy, parentNamed);
    found.errors.push(...[...policyFaults(policy), ...(ofChain ? [ofChain] : [])].map(under));
    found.warnings.push(...policyWarnings(policy).map(under), ...(overrides?.warnings ?? []));
    needs(`policies.${name}.parent.policy`, policy.parent?.policy);
  }
  for (const rule of (items.get(RULES.name) ?? []) as PortableAlertRule[]) {
    const path = `${RULES.name}.${rule.name}`;
    needs(`${path}.policy`, rule.policy);
    for (const { field, message } of alertRuleFaults(rule, policies.get(rule.policy ?? '')?.policy))
      found.errors.push({ field: `${path}.${field}`, message });
  }
  return found;
}
