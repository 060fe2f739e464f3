import { applyDecorators, createParamDecorator } from '@nestjs/common';
import { ApiBearerAuth, ApiExtension } from '@nestjs/swagger';
import { roleIncludes, ROLES, type NeededRole } from '@spillway/contracts';
import type { FastifyRequest } from 'fastify';
import { AddRouteConfig } from '../platform/http/route-decorators';
import type { Actor } from './actor';

export interface Permission {
  role: NeededRole | 'anyone';
  /** The handler itself keeps a token that is restricted to some policies within them. */
  checksPolicies?: boolean;
}

declare module 'fastify' {
  interface FastifyContextConfig {
    permission?: Permission;
  }
  interface FastifyRequest {
    actor: Actor | null;
  }
}

/**
 * The least role that may call a route, or a list of roles of which any one will do. A route
 * without it refuses everybody.
 *
 * A token restricted to some policies may call a route under `/policies/:name` for those policies.
 * Every other route refuses it, unless it says `checksPolicies`.
 */
export function Allow(
  role: Permission['role'],
  options?: Omit<Permission, 'role'>,
): MethodDecorator {
  return applyDecorators(
    AddRouteConfig({ permission: { role, ...options } }),
    ApiExtension('x-role', [role].flat()[0]),
    ...(role === 'anyone'
      ? []
      : [
          ApiBearerAuth(),
          ApiExtension(
            'x-roles',
            ROLES.filter((held) => roleIncludes(held, role)),
          ),
        ]),
  );
}

export const CurrentActor = createParamDecorator(
  (_, context) => context.switchToHttp().getRequest<FastifyRequest>().actor,
);
