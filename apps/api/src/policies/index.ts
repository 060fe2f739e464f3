export { CatalogState, storedKeyOf, type PolicyState } from './catalog/catalog-state';
export { PolicyCatalog, type CatalogChange } from './catalog/policy-catalog';
export { mergePatch } from './definitions/json-merge';
export { PolicyDeclarations } from './definitions/policy-declarations';
export { PoliciesModule } from './policies.module';
export { PolicyHooks, type ConfigSection } from './policy-hooks';
export { assertUnchanged, Requester, withEtag, type ChangeRequest } from './changes/change-request';
export { searchOverrides } from './overrides/override-search';
