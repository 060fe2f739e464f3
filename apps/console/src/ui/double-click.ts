/** What sends a request: a form's button, or one that can be busy. */
const SENDS = '[type=submit], [aria-busy]';

/**
 * Makes a double click act once. Its second click must not send again, however soon the reply came,
 * nor press whatever a dialog that opened or closed has since put under the pointer.
 */
export function ignoreSecondClicks(): () => void {
  let first: Element | null = null;
  function onClick(event: MouseEvent): void {
    const control = (event.target as Element).closest('button, a');
    if (event.detail <= 1) first = control;
    else if (control && (control !== first || control.matches(SENDS))) {
      event.preventDefault();
      event.stopPropagation();
    }
  }
  window.addEventListener('click', onClick, { capture: true });
  return () => window.removeEventListener('click', onClick, { capture: true });
}
