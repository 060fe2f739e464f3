import type { AlertRule } from '@spillway/contracts';
import { plural } from '../../ui/format';

/** How many rules are at work. A quota rule is one of them, though it is never seen to fire. */
export function rulesInWords(rules: Pick<AlertRule, 'kind'>[]): string {
  const all = rules.length === 1 ? 'One rule is' : `${plural(rules.length, 'rule')} are`;
  const checked = `${all} checked every few seconds.`;
  const quotas = rules.filter(({ kind }) => kind === 'quota').length;
  if (quotas === 0) return checked;
  return quotas === 1
    ? `${checked} The quota rule only announces, and never fires.`
    : `${checked} The ${quotas} quota rules only announce, and never fire.`;
}
