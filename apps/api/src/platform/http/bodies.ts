import type { FastifyInstance } from 'fastify';
import { Problem } from '../problem';
import { causeOf } from '../startup-error';

export const DEFAULT_MAX_BODY_BYTES = 1024 * 1024;
const MAX_JSON_DEPTH = 32;

const utf8 = new TextDecoder('utf-8', { fatal: true });

function isDeeperThan(value: unknown, depth: number): boolean {
  if (value === null || typeof value !== 'object') return false;
  return depth === 0 || Object.values(value).some((member) => isDeeperThan(member, depth - 1));
}

export function parseJson(bytes: Buffer): unknown {
  if (bytes.length === 0) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(utf8.decode(bytes));
  } catch (error) {
    throw new Problem(400, `The body is not valid JSON: ${causeOf(error)}`);
  }
  // Each level takes two bytes.
  if (bytes.length > 2 * MAX_JSON_DEPTH && isDeeperThan(value, MAX_JSON_DEPTH)) {
    throw new Problem(400, `The body is nested more than ${MAX_JSON_DEPTH} levels deep`);
  }
  return value;
}

/** The route decides how its body is read, not Content-Type, so a bare `curl -d` works. */
export function readBodies(fastify: FastifyInstance): void {
  fastify.addHook('onRoute', (route) => {
    route.bodyLimit = route.config?.maxBodyBytes ?? DEFAULT_MAX_BODY_BYTES;
  });
  fastify.removeAllContentTypeParsers();
  // Named as well as matched by the wildcard, since Fastify finds a named type sooner.
  for (const type of ['application/json', '*']) {
    fastify.addContentTypeParser(type, { parseAs: 'buffer' }, (request, bytes: Buffer, done) => {
      let body: unknown;
      try {
        body = request.routeOptions.config.isUpload ? bytes : parseJson(bytes);
      } catch (problem) {
        return done(problem as Problem);
      }
      done(null, body);
    });
  }
}
