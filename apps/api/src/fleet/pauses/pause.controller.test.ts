import { policyPausesSchema } from '@spillway/contracts';
import { expect, it } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../../testing';

describeOnEachDatabase('A policy’s pauses', (kind) => {
  const api = useTestApi(kind);

  it('are listed, the longest first, for those who may see the policy', async () => {
    await api.put('/policies/llm', { capacity: 1, refill: 1 });
    await api.put('/policies/other', { capacity: 1, refill: 1 });
    await api.post('/check/pause', { policy: 'llm', key: 'short', duration: '1h' });
    await api.post('/check/pause', { policy: 'llm', key: 'long', duration: '2h' });
    expect(policyPausesSchema.parse(await api.get('/policies/llm/pauses'))).toMatchObject({
      items: [{ key: 'long' }, { key: 'short' }],
      total: 2,
    });
    const restricted = await api.as('viewer', ['other']);
    expect(await restricted.get('/policies/other/pauses')).toEqual({ items: [], total: 0 });
    expect((await restricted.request('GET', '/policies/llm/pauses')).status).toBe(403);
  });
});
