import {
  createParamDecorator,
  Inject,
  SetMetadata,
  UseGuards,
  type ExecutionContext,
} from '@nestjs/common';
import { decisionIn, guardClass, LIMITER, SKIP_METADATA, type RateLimitOptions } from './guard';
import { INVOCATION, type InvocationRequest } from './invocation';

/** Limits a controller or a handler, on top of the limits further out. */
export function RateLimit(options: RateLimitOptions): ClassDecorator & MethodDecorator {
  return (target: object, property?: string | symbol, descriptor?: PropertyDescriptor): void => {
    const guard = guardClass(options, descriptor ? 'handler' : 'controller');
    UseGuards(guard)(target, property!, descriptor!);
  };
}

/** Lifts the app's limit from a controller, or the app's and the controller's from a handler. */
export function SkipRateLimit(): ClassDecorator & MethodDecorator {
  return SetMetadata(SKIP_METADATA, true);
}

export function InjectLimiter(): PropertyDecorator & ParameterDecorator {
  return Inject(LIMITER);
}

/** A handler's parameter: the request's latest decision, or that of one policy. */
export const RateLimitDecision: (policy?: string) => ParameterDecorator = createParamDecorator(
  (policy: string | undefined, context: ExecutionContext) => decisionIn(context, policy),
);

/** In an option's function: the resolver's or the message's context. Undefined on an HTTP route. */
export function contextOf(request: object): ExecutionContext | undefined {
  return (request as Partial<InvocationRequest>)[INVOCATION]?.context;
}
