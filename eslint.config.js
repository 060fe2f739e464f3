import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import reactHooks from 'eslint-plugin-react-hooks';
import { defineConfig, includeIgnoreFile } from 'eslint/config';
import { builtinModules } from 'node:module';
import { fileURLToPath } from 'node:url';
import ts from 'typescript-eslint';
import { noImportCircles } from './scripts/no-import-circles.js';

const tests = ['**/*.test.{ts,tsx}', '**/*.spec.ts', '**/testing/**'];

/** Which workspace projects each project may import. */
const mayImport = {
  bucket: [],
  contracts: [],
  testbed: [],
  lease: ['bucket', 'contracts'],
  engine: ['bucket', 'contracts', 'lease'],
  sdk: ['bucket', 'contracts', 'lease', 'engine'],
  api: ['bucket', 'contracts', 'lease', 'engine'],
  console: ['bucket', 'contracts'],
  demo: ['contracts', 'engine', 'sdk'],
  cli: ['contracts'],
  bench: ['bucket', 'contracts', 'lease', 'engine', 'sdk', 'testbed'],
  e2e: ['bucket', 'contracts', 'lease', 'sdk', 'testbed'],
};

const boundaries = (alsoAllowed) => ({
  '@nx/enforce-module-boundaries': [
    'error',
    {
      depConstraints: Object.entries(mayImport).map(([project, allowed]) => ({
        sourceTag: `scope:${project}`,
        onlyDependOnLibsWithTags: [...allowed, ...alsoAllowed].map((name) => `scope:${name}`),
      })),
    },
  ],
});

/** The engine's folders. Each may import only from those after it. */
const engineLayers = ['admission', 'policies', 'tokens', 'scheduling', 'usage', 'rules'];

const engineImports = (layersAbove) => ({
  'no-restricted-imports': [
    'error',
    {
      patterns: [
        {
          regex: `^(node:|(${builtinModules.join('|')})$|@spillway/(contracts/(keys|proxy-url)|lease/(timer|slots)))`,
          message: 'The engine runs without Node: take what you need through host.ts.',
        },
        ...layersAbove.map((layer) => ({
          regex: `^\\.\\./${layer}/`,
          message: `"${layer}" lies above this folder, and imports run one way.`,
        })),
      ],
    },
  ],
});

export default defineConfig(
  includeIgnoreFile(fileURLToPath(new URL('.gitignore', import.meta.url))),
  js.configs.recommended,
  ts.configs.strict,
  {
    plugins: { '@nx': nx },
    languageOptions: { globals: { process: 'readonly', console: 'readonly', URL: 'readonly' } },
    rules: {
      ...boundaries([]),
      eqeqeq: 'error',
      // Typed arrays are indexed in bounds by construction; a check would cost the hot path.
      '@typescript-eslint/no-non-null-assertion': 'off',
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
    },
  },
  {
    files: ['{apps,libs}/*/src/**/*.{ts,tsx}'],
    ignores: tests,
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/await-thenable': 'error',
    },
  },
  {
    files: tests,
    rules: { ...boundaries(['testbed']), '@typescript-eslint/no-explicit-any': 'off' },
  },
  {
    files: ['libs/{engine,sdk}/src/**/*.ts'],
    ignores: tests,
    plugins: { spillway: { rules: { 'no-import-circles': noImportCircles } } },
    rules: { 'spillway/no-import-circles': 'error' },
  },
  {
    files: ['libs/engine/src/**/*.ts'],
    ignores: [...tests, '**/simulator/**'],
    rules: {
      ...engineImports([]),
      'no-restricted-globals': [
        'error',
        ...['setTimeout', 'setInterval', 'setImmediate', 'performance', 'globalThis'],
        ...['process', 'Buffer', 'console', 'fetch'],
      ],
      'no-restricted-properties': ['error', { object: 'Date', property: 'now' }],
    },
  },
  engineLayers.map((layer, depth) => ({
    files: [`libs/engine/src/${layer}/**/*.ts`],
    ignores: tests,
    rules: engineImports(engineLayers.slice(0, depth)),
  })),
  { files: ['apps/console/**/*.{ts,tsx}'], ...reactHooks.configs.flat.recommended },
);
