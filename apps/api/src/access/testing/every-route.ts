import { describe, expect, it } from 'vitest';
import type { TestApi } from '../../testing';
import { recordRoutes, type Route } from './routes';

const allRoutes = recordRoutes();

const MAY_CALL: Record<string, string[]> = {
  anyone: ['nobody', 'sdk', 'billing', 'viewer', 'support', 'operator', 'admin'],
  sdk: ['sdk', 'operator', 'admin'],
  billing: ['billing', 'operator', 'admin'],
  viewer: ['viewer', 'support', 'operator', 'admin'],
  support: ['support', 'operator', 'admin'],
  operator: ['operator', 'admin'],
  admin: ['admin'],
};

const nameOf = ({ method, url }: Route) => `${method} ${url.replace('/api/v1', '')}`;
const routes = () =>
  allRoutes().filter(({ method, url }) => method !== 'HEAD' && !url.startsWith('/api/docs'));
const rolesOf = ({ permission }: Route) => [permission!.role].flat();
const namesFor = (role: string) =>
  routes()
    .filter((route) => rolesOf(route).some((needed) => needed === role))
    .map(nameOf)
    .sort();

async function statusOf(api: TestApi, { method, url }: Route, token?: string) {
  const path = url.replaceAll(/:\w+|\*/g, 'absent');
  const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(api.serverUrl + path, { method, headers });
  await response.body?.cancel();
  return response.status;
}

export function describeEveryRoute(api: TestApi) {
  describe('every route', () => {
    it('declares a permission', () => {
      expect(routes().length).toBeGreaterThan(15);
      expect(
        allRoutes()
          .filter(({ permission }) => !permission)
          .map(nameOf),
      ).toEqual([]);
    });

    it.each(MAY_CALL.anyone!)('admits %s exactly where it should', async (caller) => {
      const token = caller === 'nobody' ? undefined : await api.createToken(caller);
      const faults = [];
      for (const route of allRoutes()) {
        const status = await statusOf(api, route, token);
        const isRight = rolesOf(route).some((role) => MAY_CALL[role]!.includes(caller))
          ? status !== 401 && status !== 403 && status < 500
          : status === (token ? 403 : 401);
        if (!isRight) faults.push(`${nameOf(route)} answered ${status}`);
      }
      expect(faults).toEqual([]);
    });

    it('keeps a restricted token from other policies', async () => {
      const { token } = await api.as('operator', ['mine']);
      const guarded = routes().filter(
        ({ url, permission }) =>
          permission!.role !== 'anyone' &&
          (!permission!.checksPolicies || url.includes('/policies/:')),
      );
      for (const route of guarded)
        expect(await statusOf(api, route, token), nameOf(route)).toBe(403);
    });

    it('is open to strangers only if listed here', () => {
      expect(namesFor('anyone')).toEqual([
        'DELETE /session',
        'GET /*',
        'GET /api/openapi.json',
        'GET /config/schema',
        'GET /healthz',
        'GET /readyz',
        'GET /session',
        'GET /session/oidc',
        'GET /session/oidc/callback',
        'POST /links/inspect',
        'POST /session',
        'POST /session/invite',
        'POST /session/link',
        'POST /session/setup',
      ]);
    });

    it('lets a viewer send nothing but questions, and a service only take', () => {
      const questions = /^GET |\/(lookup|what-if|search)$|^PUT \/session\/password$/;
      expect(namesFor('viewer').filter((name) => !questions.test(name))).toEqual([]);
      expect(namesFor('sdk')).toContain('POST /check');
      expect(namesFor('sdk').filter((name) => !/ \/check\b/.test(name))).toEqual([]);
    });

    it('lets support change only keys, and billing reach only customers and statements', () => {
      expect(namesFor('support')).toEqual([
        'DELETE /policies/:name/overrides/:id',
        'POST /policies/:name/keys/block',
        'POST /policies/:name/keys/refill',
        'POST /policies/:name/keys/resume',
        'POST /policies/:name/keys/unblock',
        'POST /policies/:name/overrides',
        'POST /policies/:name/overrides/bulk',
      ]);
      const billing = / \/(customers|statements)\b|^PUT \/session\/password$/;
      expect(namesFor('billing').filter((name) => !billing.test(name))).toEqual([]);
    });

    it('keeps users, tokens and changes to channels for admins', () => {
      const sensitive = routes().filter((route) =>
        /\/(users|tokens|sign-in-links)|^(?!GET).* \/channels/.test(nameOf(route)),
      );
      expect(new Set(sensitive.map(({ permission }) => permission!.role))).toEqual(
        new Set(['admin']),
      );
    });

    it('is described in the OpenAPI document', async () => {
      const { paths } = (await (await fetch(`${api.serverUrl}/api/openapi.json`)).json()) as any;
      const undescribed = routes().filter(
        ({ method, url }) =>
          url.startsWith('/api/v1') &&
          !paths[url.replaceAll(/:(\w+)/g, '{$1}')]?.[method.toLowerCase()]?.summary,
      );
      expect(undescribed.map(nameOf)).toEqual([]);
      expect(JSON.stringify(paths['/api/v1/tokens'].post.requestBody)).toContain('expiresIn');
    });
  });
}
