import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import reactHooks from 'eslint-plugin-react-hooks';
import { defineConfig, includeIgnoreFile } from 'eslint/config';
import { fileURLToPath } from 'node:url';
import ts from 'typescript-eslint';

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
  demo: ['sdk'],
  cli: ['contracts'],
  bench: ['bucket', 'contracts', 'lease', 'sdk', 'testbed'],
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
  { files: ['apps/console/**/*.{ts,tsx}'], ...reactHooks.configs.flat.recommended },
);
