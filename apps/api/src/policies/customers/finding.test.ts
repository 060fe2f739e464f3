import { expect, it } from 'vitest';
import { useTestApi } from '../../testing';

const api = useTestApi('embedded');

it('names a key only where it is a customer’s id, and finds a customer by part of its name', async () => {
  await api.put('/policies/orders', { capacity: 1, refill: 1, perCustomer: true });
  await api.put('/policies/logins', { capacity: 1, refill: 1 });
  await api.put('/customers/42', { name: 'Acme Corp' });
  const keys = [
    { policy: 'orders', key: '42' },
    { policy: 'logins', key: '42' },
    { policy: 'orders', key: '43' },
    { policy: 'gone', key: '42' },
  ];
  expect(await api.post('/customers/lookup', { keys })).toEqual({
    names: ['Acme Corp', null, null, null],
  });
  expect((await api.post('/customers/search', { q: 'ME CO' })).items).toMatchObject([{ id: '42' }]);
});

it('finds the customer with that very id or name first, among many that hold it', async () => {
  const others = Array.from({ length: 20 }, (_, number) => `a${number},The Globex ${number}`);
  const rows = ['id,name', ...others, 'x,Globex Labs', 'y,GLOBEX', 'globex,Initech'];
  await api.post('/customers/import', rows.join('\n'));
  const { items } = await api.post('/customers/search', { q: 'globex', limit: 4 });
  expect(items.map(({ id }: any) => id)).toEqual(['globex', 'y', 'x', 'a0']);
});
