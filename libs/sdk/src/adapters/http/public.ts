// What every HTTP adapter exports beside its own names.
import { headerText as readHeader } from '@spillway/contracts';

export { addressKey } from './address';
export type { AddressKey, HeaderKey, HeaderStyle, RequestLimit } from './options';

// Not a re-export, which would pull all the contracts into the published declarations.
/** A header's value read as UTF-8, as a `{ header }` key is. For a key function of your own. */
export const headerText: {
  (value: string): string;
  (value: string | null | undefined): string | undefined;
} = readHeader;
