import clsx from 'clsx';
import { createContext, use, type ReactNode } from 'react';

/** The server's SPILLWAY_ENVIRONMENT. */
export const Environment = createContext<string | undefined>(undefined);

const PRODUCTION = /\b(prod|production|prd|live)\b/i;
const NOT_QUITE = /\b(pre|non)\b/i;

/** Production stands out from the rest, and the words are always there too. */
export function EnvironmentTag({ className }: { className?: string }): ReactNode {
  const label = use(Environment);
  if (!label) return null;
  const isProduction = PRODUCTION.test(label) && !NOT_QUITE.test(label);
  return (
    <span
      title={`Environment: ${label}`}
      className={clsx(
        'min-w-0 truncate rounded border px-1.5 text-xs/5 font-semibold',
        isProduction ? 'border-ink bg-ink text-surface' : 'border-waited bg-waited/12 text-warn',
        className,
      )}
    >
      <span className="sr-only">Environment: </span>
      {label}
    </span>
  );
}
