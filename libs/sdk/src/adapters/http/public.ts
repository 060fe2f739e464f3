// What every HTTP adapter exports beside its own names.
export { headerText } from '@spillway/contracts';
export { addressKey } from './address';
export type { AddressKey, HeaderKey, HeaderStyle, RequestLimit } from './options';
