import { useState } from 'react';
import { useUser } from './session';

/** Edits that are kept as long as the browser's tab, through reloads and visits to other pages. */
export function useUnsaved<Edits>(subject: string): [Edits | null, (edits: Edits | null) => void] {
  const storageKey = `unsaved/${useUser().id}/${subject}`;
  const [edits, show] = useState(
    () => JSON.parse(sessionStorage.getItem(storageKey) ?? 'null') as Edits | null,
  );
  function keep(next: Edits | null): void {
    if (next) sessionStorage.setItem(storageKey, JSON.stringify(next));
    else sessionStorage.removeItem(storageKey);
    show(next);
  }
  return [edits, keep];
}
