import { expect, it } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../testing';
import { contentsOf, newPolicy, PLANS } from './testing/calls';
import { configCases } from './testing/config-cases';
import { customerCases } from './testing/customer-cases';
import { effectCases } from './testing/effect-cases';
import { fileCases } from './testing/file-cases';
import { layerCases } from './testing/layer-cases';
import { managedCases } from './testing/managed-cases';
import { secretCases } from './testing/secret-cases';
import { historyCases } from './testing/history-cases';
import { importCases } from './testing/import-cases';
import { replicaCases } from './testing/replica-cases';
import { overrideCases } from './testing/override-cases';
import { policyCases } from './testing/policy-cases';

// The cases share one server per database, since starting one costs more than they all do.
describeOnEachDatabase('Policy management', (kind) => {
  const api = useTestApi(kind);
  policyCases(api);
  overrideCases(api);
  effectCases(api);
  layerCases(api);
  secretCases(api);
  importCases(api);
  fileCases(api);
  configCases(api);
  managedCases(api);
  customerCases(api);
  historyCases(api);
  if (kind === 'postgres') replicaCases(api);

  it('starts again with all of the above, from the checkpoint and the log after it', async () => {
    await newPolicy(api, { perCustomer: true, ...PLANS });
    const billingAnchor = '2026-01-31T09:30:00Z';
    await api.put('/customers/nul%00', { name: 'a\0', plan: 'pro', billingAnchor, note: '\ud800' });
    await api.runJob('checkpoint');
    await api.put('/customers/late', { plan: 'free' });
    const { path } = await newPolicy(api);
    await api.post(`${path}/overrides`, { key: 'late', capacity: 1 });
    const before = contentsOf(api);
    await api.restart();
    expect(contentsOf(api)).toEqual(before);
  });
});
