import { limited } from './limiter.cjs';

export const GET = limited(() => new globalThis.Response());
