// Prepares an app's resolvers and gateways. A global interceptor would slow every HTTP route, and
// a gateway is given no global filter.
import type { ModulesContainer } from '@nestjs/core';
import { mistake } from '../http/check-options';
import { ProblemFilter } from './exception';
import { guardsOn, LimitGuard } from './guard';
import { HANDLER_WATCH } from './invocation';

// Nest's own names, since its packages for GraphQL and WebSockets may not be installed.
const IS_GATEWAY = 'websockets:is_gateway';
const IS_RESOLVER = 'graphql:resolver_type';
const IS_FIELD_RESOLVER = 'graphql:resolve_property';
const GRAPHQL_OPTIONS = 'GqlModuleOptions';

const PROBLEM_FILTER = new ProblemFilter();

function providersOf(
  modules: ModulesContainer,
): { name: unknown; instance: unknown; metatype: unknown }[] {
  return [...modules.values()].flatMap(({ providers }) => [...providers.values()]);
}

function classesWith(
  mark: string,
  modules: ModulesContainer,
): { name: string; prototype: object }[] {
  return providersOf(modules).flatMap(({ metatype }) =>
    typeof metatype === 'function' && Reflect.hasMetadata(mark, metatype) ? [metatype] : [],
  );
}

/** As the first interceptor it is the outermost. As the first filter it gives way to the app's own. */
function putFirst(list: string, enhancer: object, target: object): void {
  const others: object[] = Reflect.getMetadata(list, target) ?? [];
  if (!others.includes(enhancer)) Reflect.defineMetadata(list, [enhancer, ...others], target);
}

/** Before the app starts, which is when Nest reads these lists. */
export function prepareProviders(modules: ModulesContainer): void {
  const gateways = classesWith(IS_GATEWAY, modules);
  for (const gateway of gateways) putFirst('__exceptionFilters__', PROBLEM_FILTER, gateway);
  for (const provider of [...gateways, ...classesWith(IS_RESOLVER, modules)]) {
    putFirst('__interceptors__', HANDLER_WATCH, provider);
  }
}

/** Nest runs no guard on a field's resolver unless it is told to, and does not say so. */
export function checkFieldResolvers(modules: ModulesContainer): void {
  const runsGuards = providersOf(modules).some(
    ({ name, instance }) =>
      name === GRAPHQL_OPTIONS &&
      (instance as { fieldResolverEnhancers?: string[] }).fieldResolverEnhancers?.includes(
        'guards',
      ),
  );
  if (runsGuards) return;
  for (const { name, prototype } of classesWith(IS_RESOLVER, modules)) {
    for (const [method, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
      if (typeof value !== 'function' || !Reflect.getMetadata(IS_FIELD_RESOLVER, value)) continue;
      if (!guardsOn(value).some((guard) => guard.prototype instanceof LimitGuard)) continue;
      throw mistake(
        `the limit on ${name}.${method} needs fieldResolverEnhancers: ['guards'] in GraphQLModule`,
      );
    }
  }
}
