import { REPOSITORY_ROOT, tempFolder } from '@spillway/testbed';
import { once } from 'node:events';
import { symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import ts from 'typescript';
import { expect, it, onTestFinished } from 'vitest';
import { codeBlocks } from './testing/code-blocks';

const TOKENS_USED = 300;
const RETRY_AFTER_MS = 1000;

async function loadRecipe() {
  const project = tempFolder('recipe');
  symlinkSync(join(REPOSITORY_ROOT, 'node_modules'), join(project, 'node_modules'), 'junction');
  const compilerOptions = { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ES2022 };
  const [recipe] = codeBlocks('docs/scheduling.md', 'ts');
  const { outputText } = ts.transpileModule(recipe!.code, { compilerOptions });
  writeFileSync(join(project, 'recipe.mjs'), outputText);
  return import(join(project, 'recipe.mjs'));
}

/** It refuses the prompt "unlucky" once, and every request for as long as it then said. */
async function startProvider() {
  const served: string[] = [];
  const refused: string[] = [];
  let refusesUntilMs = -Infinity;
  const server = createServer(async (request, response) => {
    const { prompt } = JSON.parse(await text(request));
    if (prompt === 'unlucky' && refused.length === 0)
      refusesUntilMs = performance.now() + RETRY_AFTER_MS;
    if (performance.now() < refusesUntilMs) {
      refused.push(prompt);
      return response.writeHead(429, { 'retry-after': RETRY_AFTER_MS / 1000 }).end();
    }
    served.push(prompt);
    response.end(JSON.stringify({ text: prompt.toUpperCase(), usage: TOKENS_USED }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, served, refused };
}

it('runs the recipe for an LLM provider', async () => {
  const [{ complete, limiter }, { url, served, refused }] = await Promise.all([
    loadRecipe(),
    startProvider(),
  ]);
  onTestFinished(() => limiter.close());
  const totals = (name: string) =>
    limiter.stats().policies.find(({ policy }: any) => policy === name);

  const unlucky = complete(url, 'unlucky', { priority: 'high' });
  const isPaused = () => {
    using decision = limiter.takeNow('llm-requests', 'main', { cost: 0, maxWait: 0 });
    return decision.reason === 'paused';
  };
  await expect.poll(isPaused, { interval: 2, timeout: 10_000 }).toBe(true);
  const batch = (tenant: string, count: number) =>
    Array.from({ length: count }, () => complete(url, tenant, { priority: 'low', tenant }));
  const calls = [
    ...batch('large', 25),
    ...batch('small', 2),
    complete(url, 'person', { priority: 'high' }),
  ];
  await expect(complete(url, 'hurried', { maxWait: 0 })).rejects.toThrow('No budget: paused');
  expect(await unlucky).toBe('UNLUCKY');
  await Promise.all(calls);

  // One 429 drew no other, and the first burst had room for the person and the small tenant.
  expect(refused).toEqual(['unlucky']);
  expect(served).toHaveLength(29);
  expect(served.slice(0, 10)).toEqual(expect.arrayContaining(['unlucky', 'person']));
  expect(served.slice(0, 10).filter((prompt) => prompt === 'small')).toHaveLength(2);
  expect(totals('llm-requests').unreleased).toBe(0);
  // Had the estimates stood, each call would have kept 1,000 tokens.
  expect(limiter.takeNow('llm-tokens', 'main', { cost: 0 }).remaining).toBeGreaterThan(
    20_000 - 2 * TOKENS_USED,
  );
});
