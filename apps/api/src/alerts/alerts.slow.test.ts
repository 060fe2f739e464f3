import { afterAll, beforeAll, vi } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../testing';
import { describeAlertStates } from './testing/alert-cases';
import { describeDelivery } from './testing/delivery-cases';
import { describeRuleKinds } from './testing/rule-cases';

beforeAll(() => void vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true }));
afterAll(() => void vi.useRealTimers());

describeOnEachDatabase('alerts', (kind) => {
  const api = useTestApi(kind);
  describeRuleKinds(api);
  describeAlertStates(api);
  describeDelivery(api);
});
