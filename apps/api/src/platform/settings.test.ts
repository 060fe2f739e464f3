import { expect, it } from 'vitest';
import { Settings } from './settings';

it('has safe defaults, and takes an empty variable as unset', () => {
  expect(new Settings({ PORT: '', DATABASE_URL: ' ', SPILLWAY_ADMIN_TOKEN: '' })).toMatchObject({
    host: '127.0.0.1',
    port: 4700,
    databaseUrl: undefined,
    adminToken: undefined,
    trustedProxies: [],
  });
});

it.each([
  'postgres://user:p%40ss@db:5432/spillway?sslmode=require',
  'postgresql:///spillway?host=/var/run/postgresql',
])('takes the DATABASE_URL %s', (url) => {
  expect(new Settings({ DATABASE_URL: url }).databaseUrl).toBe(url);
});

it.each([
  ['PORT', 'eighty'],
  ['PORT', '70000'],
  ['DATABASE_URL', 'mysql://root:hunter2@db/spillway'],
  ['DATABASE_URL', 'postgresql://root:hunter2@db-1,db-2/spillway'],
  ['REDIS_URL', 'cache:6379'],
  ['SPILLWAY_ADMIN_TOKEN', 'hunter2'],
  ['SPILLWAY_PUBLIC_URL', 'spillway.internal'],
  ['SPILLWAY_PUBLIC_URL', 'https://example.com/spillway'],
  ['SPILLWAY_TRUSTED_PROXIES', 'true'],
  ['SPILLWAY_LOG_LEVEL', 'loud'],
])('refuses %s=%s by name, without repeating it', (variable, value) => {
  const read = () => new Settings({ [variable]: value });
  expect(read).toThrow(new RegExp(`^${variable} must [^\\n]+$`));
  expect(read).not.toThrow(value);
});
