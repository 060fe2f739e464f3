import {
  choiceOf,
  limitInWords,
  planOf,
  UNTIL_LIFTED,
  type KeyLookup,
  type LimitLayer,
  type Policy,
  type Unit,
} from '@spillway/contracts';
import { mayUsePolicy, type Actor } from '../../access';
import { storedKeyOf, type CatalogState } from '../catalog/catalog-state';
import { limitLayersOf, limitOf } from '../effects/limit-layers';
import { viewOfLayer } from '../overrides/override-view';

/** Which limit applies to a key, why, and what lies beneath it. */
export function lookUpKey(
  state: CatalogState,
  name: string,
  asked: { key: string; plan?: string },
  reader: Actor,
  unitOf: (policy: Policy) => Unit,
): KeyLookup {
  const current = state.require(name);
  const { policy, overrides } = current;
  const key = storedKeyOf(policy, asked.key);
  const nowMs = Date.now();

  const layers = limitLayersOf(
    current,
    { subject: 'key', name: key, callerPlan: asked.plan },
    nowMs,
  ).map(({ source, override, plan, limit }): LimitLayer => ({
    source,
    override: override ? viewOfLayer(current, override) : null,
    plan,
    limit,
  }));
  const customer = current.customers?.get(key) ?? null;
  const noted = overrides.ofKey(key).find(({ noteOnly }) => noteOnly);

  const parents: KeyLookup['parents'] = [];
  for (let link = policy.parent; link && mayUsePolicy(reader, link.policy);) {
    const parent = state.require(link.policy);
    const parentKey = storedKeyOf(parent.policy, link.key);
    const choice = choiceOf(parent, parentKey, undefined, nowMs);
    parents.push({
      policy: link.policy,
      key: parentKey,
      limit: limitOf(parent.policy, choice.override, choice.plan, choice.customer),
    });
    link = parent.policy.parent;
  }

  const [inForce, ...beneath] = layers as [LimitLayer, ...LimitLayer[]];
  const explanation = explain(policy, unitOf(policy), inForce, asked.plan);
  return {
    policy: name,
    key,
    ...inForce,
    // A restricted token may not read the customer itself, and so not what operators noted of it.
    customer: customer && reader.policies ? { ...customer, note: undefined } : customer,
    blocked: inForce.limit.capacity === 0,
    explanation,
    noted: noted ? viewOfLayer(current, noted) : null,
    beneath,
    parents,
  };
}

function sourceInWords({ source, override, plan }: LimitLayer): string {
  if (source === 'policy') return "the policy's own limit, since no override matches";
  if (source === 'customer') return `the customer's plan "${plan}"`;
  if (!override) return `the plan "${plan}", which the caller names`;
  const target =
    override.match === 'exact'
      ? 'this key'
      : `keys that start with ${JSON.stringify(override.key)}`;
  const end = override.expiresAt === UNTIL_LIFTED ? 'it is lifted' : override.expiresAt;
  return `an override for ${target}${plan ? `, on the plan "${plan}"` : ''}${end ? `, until ${end}` : ''}`;
}

function explain(
  policy: Policy,
  unit: Unit,
  layer: LimitLayer,
  callerPlan: string | undefined,
): string {
  const sentences = [`${limitInWords(layer.limit, unit)}, by ${sourceInWords(layer)}.`];
  if (callerPlan !== undefined && !planOf(policy, callerPlan)) {
    sentences.push(`The caller names the plan "${callerPlan}", which this policy does not have.`);
  } else if (callerPlan !== undefined && layer.source !== 'plan') {
    sentences.push(
      `${layer.override ? 'An override' : 'That'} comes before the caller's plan "${callerPlan}".`,
    );
  }
  if (policy.mode === 'shadow')
    sentences.push('The policy is in shadow mode, so the limit is recorded and not enforced.');
  if (policy.mode === 'off') sentences.push('The policy is off, so no limit is enforced.');
  return sentences.join(' ');
}
