import clsx from 'clsx';
import { LoaderCircle, type LucideIcon } from 'lucide-react';
import type { ComponentProps, ReactNode } from 'react';
import { Link } from './link';

const VARIANTS = {
  primary: 'border-transparent bg-accent text-on-accent hover:brightness-90',
  secondary: 'border-line-strong bg-surface hover:bg-sunken',
  ghost: 'border-transparent text-muted hover:bg-sunken hover:text-ink',
  danger: 'border-transparent bg-danger text-on-accent hover:brightness-90',
};

interface Look {
  variant?: keyof typeof VARIANTS;
  size?: 'sm' | 'md';
  icon?: LucideIcon;
}

function classes({ variant = 'secondary', size = 'md' }: Look, iconOnly: boolean): string {
  return clsx(
    'inline-flex shrink-0 items-center justify-center gap-1.5 rounded-md border font-medium whitespace-nowrap disabled:opacity-50',
    size === 'sm' ? 'h-6.5 text-xs' : 'h-8',
    iconOnly ? 'aspect-square' : size === 'sm' ? 'px-2' : 'px-3',
    VARIANTS[variant],
  );
}

export type ButtonProps = Look & ComponentProps<'button'> & { busy?: boolean };

/** With no children it is an icon button, and needs an `aria-label`. */
export function Button({
  variant,
  size,
  icon,
  busy,
  className,
  children,
  onClick,
  ...props
}: ButtonProps): ReactNode {
  const Icon = busy ? LoaderCircle : icon;
  return (
    <button
      type="button"
      title={props['aria-label']}
      className={clsx(classes({ variant, size }, !children), className)}
      // Disabling it instead would throw the keyboard's focus away.
      aria-busy={busy}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...props}
    >
      {Icon && (
        <Icon aria-hidden className={clsx('size-3.5', busy && 'motion-safe:animate-spin')} />
      )}
      {children}
    </button>
  );
}

type LinkButtonProps = Look & {
  href: string;
  download?: boolean;
  /** Set for an address that is no page of the console. */
  target?: '_self' | '_blank';
  children: ReactNode;
};

export function LinkButton({
  href,
  download,
  target,
  children,
  ...look
}: LinkButtonProps): ReactNode {
  const Anchor = download || target ? 'a' : Link;
  return (
    <Anchor href={href} download={download} target={target} className={classes(look, false)}>
      {look.icon && <look.icon aria-hidden className="size-3.5" />}
      {children}
    </Anchor>
  );
}
