import clsx from 'clsx';
import { X } from 'lucide-react';
import { Dialog as Radix } from 'radix-ui';
import { useEffect, useEffectEvent, useRef, useState, type ReactNode } from 'react';
import { Button } from './button';
import { EnvironmentTag } from './environment';
import { Form } from './form';

interface ModalProps {
  /** Left out, the dialog cannot be dismissed. */
  onClose?(): void;
  className?: string;
  children: ReactNode;
}

/** Open while mounted, until its page is left. It needs a Radix `Dialog.Title` inside. */
export function Modal({ onClose, className, children }: ModalProps): ReactNode {
  const [opener] = useState(() => document.activeElement as HTMLElement | null);
  const typedIn = useRef(false);
  const leave = useEffectEvent(() => onClose?.());
  useEffect(() => {
    const onBackOrForward = (): void => leave();
    window.addEventListener('popstate', onBackOrForward);
    return () => window.removeEventListener('popstate', onBackOrForward);
  }, []);

  return (
    <Radix.Root open onOpenChange={onClose}>
      <Radix.Portal>
        {/* Radix's overlay locks scrolling with a <style>, which the content security policy forbids. */}
        <div
          data-scrim
          className="pointer-events-auto fixed inset-0 z-40 flex items-start justify-center bg-scrim p-3 sm:py-[7vh]"
          onMouseDown={(event) => {
            if (event.target !== event.currentTarget) return;
            event.preventDefault();
            // A stray click must not throw away what was typed, nor a double click shut what it opened.
            if (event.detail === 1 && !typedIn.current) onClose?.();
          }}
        >
          <Radix.Content
            aria-describedby={undefined}
            className={clsx('popup flex max-h-full w-full flex-col outline-none', className)}
            onInput={() => (typedIn.current = true)}
            onInteractOutside={(event) => event.preventDefault()}
            // A link that the router takes over leads away from the dialog's page.
            onClick={(event) =>
              event.defaultPrevented && (event.target as Element).closest('a[href]') && onClose?.()
            }
            onOpenAutoFocus={(event) => {
              const first = (event.target as HTMLElement).querySelector<HTMLInputElement>(
                '[data-autofocus]',
              );
              if (!first) return;
              event.preventDefault();
              first.focus();
              first.select();
            }}
            onCloseAutoFocus={(event) => {
              event.preventDefault();
              opener?.focus();
            }}
          >
            {children}
          </Radix.Content>
        </div>
      </Radix.Portal>
    </Radix.Root>
  );
}

interface DialogProps extends Omit<ModalProps, 'className'> {
  title: ReactNode;
  description?: ReactNode;
  wide?: boolean;
}

export function Dialog({ title, description, wide, onClose, children }: DialogProps): ReactNode {
  return (
    <Modal onClose={onClose} className={clsx('relative', wide ? 'max-w-3xl' : 'max-w-lg')}>
      <div className="border-b py-3 pr-12 pl-5 wrap-anywhere">
        <Radix.Title className="line-clamp-2 text-base font-semibold">{title}</Radix.Title>
        {description && <p className="text-muted">{description}</p>}
      </div>
      <div className="flex flex-col gap-4 overflow-y-auto rounded-b-lg p-5">{children}</div>
      {onClose && (
        <Button
          variant="ghost"
          icon={X}
          aria-label="Close"
          className="absolute top-2 right-2"
          onClick={onClose}
        />
      )}
    </Modal>
  );
}

interface FormDialogProps extends DialogProps {
  /** A TanStack mutation whose function reads the form; it may throw a ZodError. */
  action: { mutate(): void; isPending: boolean; error: Error | null };
  submitLabel: string;
  /** For a destructive action, whose consequence the body must state. */
  danger?: boolean;
  disabled?: boolean;
}

/** A form, or with only text in it a confirmation. It stays open, as typed, when saving fails. */
export function FormDialog({ action, submitLabel, danger, ...props }: FormDialogProps): ReactNode {
  return (
    <Dialog {...props}>
      <Form onSubmit={() => action.mutate()} error={action.error}>
        {props.children}
        <div className="sticky -bottom-5 -mx-5 -mb-5 flex items-center justify-end gap-2 border-t bg-surface px-5 py-3">
          <EnvironmentTag className="mr-auto" />
          <Button onClick={props.onClose}>Cancel</Button>
          <Button
            type="submit"
            variant={danger ? 'danger' : 'primary'}
            busy={action.isPending}
            disabled={props.disabled}
          >
            {submitLabel}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}
