import { withParams, type Params } from './api';

export const policyHref = (name: string, params?: Params): string =>
  withParams('/policy/', { name, ...params });

export const keyHref = (policy: string, key: string, params?: Params): string =>
  withParams('/key/', { policy, key, ...params });

/** An API path of a policy. The name may come from the address bar, so it is escaped. */
export const policyPath = (name: string, rest = ''): string =>
  `/policies/${encodeURIComponent(name)}${rest}`;

export const customerHref = (id: string, params?: Params): string =>
  withParams('/customer/', { id, ...params });

export { customerPath } from '@spillway/contracts';
