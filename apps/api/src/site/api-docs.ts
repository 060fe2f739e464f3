import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { DocumentBuilder, SwaggerModule, type OpenAPIObject } from '@nestjs/swagger';
import { problemSchema } from '@spillway/contracts';
import { z } from 'zod';
import { VERSION } from '../platform';
import { withPortableSchemas } from './portable-schemas';

const PAGE_PATH = '/api/docs';
const DOCUMENT_PATH = '/api/openapi.json';

/** Swagger UI styles itself inline. */
const PAGE_POLICY =
  "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'";

function describeApi(app: NestFastifyApplication): OpenAPIObject {
  const config = new DocumentBuilder()
    .setTitle('Spillway')
    .setDescription(
      '`x-role` on each call is the least role that may make it, and `x-roles` lists all that may. ' +
        '`x-pattern` on a field is a pattern that the server checks, in the syntax of JavaScript.',
    )
    .setVersion(VERSION)
    .addBearerAuth({ type: 'http', bearerFormat: undefined })
    .addGlobalResponse({
      status: 'default',
      description: 'An RFC 9457 problem document',
      content: { 'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } } },
    })
    .build();
  const document = SwaggerModule.createDocument(app, config, {
    operationIdFactory: (controller, method) =>
      `${controller.replace(/Controller$/, '')}_${method}`,
  });
  const Problem = z.toJSONSchema(problemSchema, { target: 'openapi-3.0' }) as object;
  document.components = {
    ...document.components,
    schemas: { ...document.components?.schemas, Problem },
  };
  return withPortableSchemas(document);
}

/** The OpenAPI document and a page to browse it. Both describe the product only, so they are open. */
export function serveApiDocs(app: NestFastifyApplication): void {
  app
    .getHttpAdapter()
    .getInstance()
    .addHook('onRoute', (route) => {
      if (!route.url.startsWith(PAGE_PATH) && route.url !== DOCUMENT_PATH) return;
      route.config = { ...route.config, permission: { role: 'anyone' } };
      route.onRequest = async (_request, reply) =>
        void reply.header('content-security-policy', PAGE_POLICY);
    });
  SwaggerModule.setup(PAGE_PATH, app, () => describeApi(app), {
    raw: ['json'],
    jsonDocumentUrl: DOCUMENT_PATH,
    customSiteTitle: 'Spillway API',
    customCss: '.topbar { display: none }',
    swaggerOptions: { validatorUrl: null, showExtensions: true },
  });
}
