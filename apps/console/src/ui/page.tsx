import clsx from 'clsx';
import { ChevronRight } from 'lucide-react';
import { use, useEffect, useId, type ReactNode } from 'react';
import { Environment } from './environment';
import { Link } from './link';

interface PageProps {
  /** Also the browser tab's title. */
  title: string;
  /** Shown in place of the plain title. */
  heading?: ReactNode;
  parents?: { label: string; href: string }[];
  badges?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function usePageTitle(title: string): void {
  const environment = use(Environment);
  useEffect(() => {
    document.title = `${environment ? `[${environment}] ` : ''}${title} · Spillway`;
  }, [title, environment]);
}

export function Page(props: PageProps): ReactNode {
  usePageTitle(props.title);
  return (
    <div className="mx-auto flex max-w-[100rem] flex-col gap-4 p-4 lg:px-6 lg:py-5">
      <header className="flex flex-wrap items-start justify-between gap-x-6 gap-y-1">
        <div className="flex min-h-8 min-w-0 flex-wrap items-center gap-x-2 gap-y-1 text-base">
          {props.parents?.map(({ label, href }) => (
            <span key={href} className="flex min-w-0 items-center gap-2 text-muted">
              <Link href={href} className="truncate hover:text-ink">
                {label}
              </Link>
              <ChevronRight aria-hidden className="size-3.5 shrink-0" />
            </span>
          ))}
          <h1 className="min-w-0 font-semibold wrap-anywhere">{props.heading ?? props.title}</h1>
          {props.badges}
        </div>
        {props.actions && <div className="flex flex-wrap items-center gap-2">{props.actions}</div>}
        {props.description && (
          <p className="min-h-5 w-full text-muted wrap-anywhere">{props.description}</p>
        )}
      </header>
      {props.children}
    </div>
  );
}

interface PanelProps {
  title: string;
  hint?: ReactNode;
  actions?: ReactNode;
  /** No padding, for a table or a list that runs to the edges. */
  flush?: boolean;
  className?: string;
  children: ReactNode;
}

export function Panel({ title, hint, actions, flush, className, children }: PanelProps): ReactNode {
  const titleId = useId();
  return (
    <section
      aria-labelledby={titleId}
      className={clsx('min-w-0 rounded-lg border bg-surface', className)}
    >
      <div className="flex min-h-11 flex-wrap items-center gap-x-3 px-4 py-1.5">
        <h2 id={titleId} className="py-1.5 font-semibold wrap-anywhere">
          {title}
        </h2>
        {hint && <p className="min-w-0 text-xs text-muted wrap-anywhere">{hint}</p>}
        {actions && (
          <div className="ml-auto flex min-w-0 flex-wrap items-center gap-2">{actions}</div>
        )}
      </div>
      <div className={flush ? 'overflow-hidden rounded-b-lg border-t' : 'px-4 pb-4'}>
        {children}
      </div>
    </section>
  );
}

/** On a narrow screen the columns dissolve, so that a panel can choose its place with `order`. */
const COLUMN = 'flex min-w-0 flex-col gap-4 max-xl:contents';

/** Panels in a main column, with `aside` beside them on a wide screen and below on a narrow one. */
export function Columns({ aside, children }: { aside: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div className="grid grid-cols-1 items-start gap-4 xl:grid-cols-[minmax(0,1fr)_21rem] 2xl:grid-cols-[minmax(0,1fr)_25rem]">
      <div className={COLUMN}>{children}</div>
      <div className={COLUMN}>{aside}</div>
    </div>
  );
}
