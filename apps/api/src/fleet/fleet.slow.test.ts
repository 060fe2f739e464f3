import { describe } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../testing';
import { accessCases } from './testing/access-cases';
import { checkCases } from './testing/check-cases';
import { instanceCases } from './testing/instance-cases';
import { journalCases } from './testing/journal-cases';
import { ledgerCases } from './testing/ledger-cases';
import { protocolCases } from './testing/protocol-cases';
import { quotaCases } from './testing/quota-cases';

describeOnEachDatabase('one server', (kind) => {
  const api = useTestApi(kind);
  describe('the protocol', () => protocolCases(api));
  describe('access', () => accessCases(api));
  describe('instances', () => instanceCases(api));
  describe('the ledger', () => ledgerCases(api));
  describe('a quota', () => quotaCases(api));
  describe('/check', () => checkCases(api));
  describe('the journal', () => journalCases(api));
});
