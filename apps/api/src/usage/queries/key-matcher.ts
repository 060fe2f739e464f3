import { MAX_KEY_LENGTH } from '@spillway/contracts';
import { toStoredText } from '../../platform';
import type { CatalogState } from '../../policies';
import type { KeyFilter } from '../storage/history-queries';
import type { KeyId } from './usage-reader';

/** The same choice of keys, as a function and for the database. */
export interface KeyMatcher extends KeyFilter {
  matches(key: string, policy: string): boolean;
}

/** Finds text in a key, in any letter case, a whole key that is stored hashed or shortened, and the `named`. */
export function keyMatcher(
  text: string,
  catalog: CatalogState,
  policies: string[],
  named: KeyId[] = [],
  where: 'anywhere' | 'start' | 'whole' = 'anywhere',
): KeyMatcher {
  const part = text.toLowerCase();
  const whole = new Map(policies.map((policy) => [policy, catalog.storedKey(policy, text)]));
  const hasPart = {
    anywhere: (key: string) => key.includes(part),
    start: (key: string) => key.startsWith(part),
    whole: (key: string) => key === part,
  }[where];
  const isNamed = new Set(named.map(({ policy, key }) => `${policy} ${key}`));
  const [start, end] = [where === 'anywhere' ? '' : '^', where === 'whole' ? '$' : ''];
  return {
    matches: (key, policy) =>
      hasPart(key.toLowerCase()) || key === whole.get(policy) || isNamed.has(`${policy} ${key}`),
    pattern: text.length <= MAX_KEY_LENGTH ? start + inAnyCase(text) + end : undefined,
    also: [...whole]
      .filter(([, key]) => key !== text)
      .map(([policy, key]) => ({ policy, key }))
      .concat(named),
  };
}

/** A regular expression for PostgreSQL, whose own idea of letter case depends on its locale. */
function inAnyCase(text: string): string {
  const literal = (form: string): string => toStoredText(form).replace(/[ -/:-@[-`{-~]/g, '\\$&');
  return Array.from(text, (character) => {
    const forms = new Set([character, character.toLowerCase(), character.toUpperCase()]);
    return `(?:${[...forms].map(literal).join('|')})`;
  }).join('');
}
