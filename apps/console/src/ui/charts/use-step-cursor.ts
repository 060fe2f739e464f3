import {
  useRef,
  useState,
  type HTMLAttributes,
  type KeyboardEvent,
  type PointerEvent,
} from 'react';

/** A press that moves less than this only points. */
const MIN_DRAG_PX = 6;

export const CURSOR_KEYS_HINT = 'Arrows move, Shift selects, Enter or + zooms in, − zooms out';

export interface StepCursor {
  /** The step that is pointed at. */
  step: number | undefined;
  /** From its first step to just past its last. */
  selection: [number, number] | undefined;
  /** For the element that takes the focus. */
  keys: HTMLAttributes<HTMLElement>;
  /** For the element that the steps fill from side to side. It needs `touch-pan-y`. */
  pointer: HTMLAttributes<Element>;
}

/** Points at one of a chart's steps and selects a run of them, by mouse, finger or keyboard alike. */
export function useStepCursor(
  steps: number,
  onSelect: ((fromStep: number, toStep: number) => void) | undefined,
): StepCursor {
  const [cursor, setCursor] = useState<{ step: number; anchor?: number }>();
  const press = useRef<{ x: number; step: number }>(undefined);
  const within = (step: number): number => Math.min(Math.max(step, 0), steps - 1);
  const spanOf = (a: number, b: number): [number, number] => [Math.min(a, b), Math.max(a, b) + 1];
  const step = cursor && within(cursor.step);
  const selection = cursor?.anchor === undefined ? undefined : spanOf(within(cursor.anchor), step!);

  function clear(): void {
    press.current = undefined;
    setCursor(undefined);
  }

  function select([fromStep, toStep]: [number, number]): void {
    clear();
    onSelect?.(fromStep, toStep);
  }

  function stepAt({ clientX, currentTarget }: PointerEvent): number {
    const { left, width } = currentTarget.getBoundingClientRect();
    return within(Math.floor(((clientX - left) / width) * steps));
  }

  const draggedFrom = ({ clientX }: PointerEvent): number | undefined =>
    press.current && Math.abs(clientX - press.current.x) >= MIN_DRAG_PX
      ? press.current.step
      : undefined;

  function onKeyDown(event: KeyboardEvent): void {
    // Those are the browser's own: Back, and its zoom.
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.target !== event.currentTarget) return;
    const leap = Math.ceil(steps / 10);
    const moves = { ArrowLeft: -1, ArrowRight: 1, PageUp: -leap, PageDown: leap };
    const move = { ...moves, Home: -steps, End: steps }[event.key];
    if (move !== undefined) {
      const anchor = event.shiftKey && onSelect ? (cursor?.anchor ?? step ?? steps) : undefined;
      setCursor({ step: within((step ?? steps) + move), anchor });
    } else if (['Enter', '+', '='].includes(event.key)) {
      const length = Math.ceil(steps / 4);
      const start = Math.min(within((step ?? steps) - Math.floor(length / 2)), steps - length);
      select(selection ?? [start, start + length]);
    } else if (event.key === '-') select([-1.5 * steps, 2.5 * steps]);
    else if (event.key === 'Escape') clear();
    else return;
    event.preventDefault();
  }

  return {
    step,
    selection,
    keys: { tabIndex: 0, onKeyDown, onBlur: () => press.current || clear() },
    pointer: {
      onPointerDown(event) {
        if (event.button !== 0) return;
        setCursor({ step: stepAt(event) });
        if (!onSelect) return;
        event.currentTarget.setPointerCapture(event.pointerId);
        press.current = { x: event.clientX, step: stepAt(event) };
      },
      onPointerMove: (event) => setCursor({ step: stepAt(event), anchor: draggedFrom(event) }),
      onPointerUp(event) {
        const anchor = draggedFrom(event);
        press.current = undefined;
        if (anchor !== undefined) select(spanOf(anchor, stepAt(event)));
      },
      // A finger that scrolls the page cancels. One that is lifted leaves its reading up.
      onPointerCancel: clear,
      onPointerLeave: ({ pointerType }) => pointerType === 'touch' || clear(),
    },
  };
}
