import { Injectable } from '@nestjs/common';
import type {
  ApplyQuery,
  FieldError,
  ManagedItem,
  ManagedQuery,
  Override,
  Page,
  UndoneDrift,
} from '@spillway/contracts';
import { mayUsePolicy, type Actor } from '../../access';
import { AuditLog, type AuditRecord } from '../../audit';
import { batchesOf, Database, pageOf, Problem, type Transaction } from '../../platform';
import type { CatalogState } from '../catalog/catalog-state';
import { keyHashOf } from '../catalog/logged-change';
import { layersOf, placeOf } from '../catalog/override-stack';
import { PolicyCatalog } from '../catalog/policy-catalog';
import type { ChangeRequest } from '../changes/change-request';
import type { Draft } from '../changes/draft';
import { PolicyHooks } from '../policy-hooks';
import { driftOf, driftWarning, POLICIES, touchedBy, undoneDrift, type Touched } from './drift';
import { ManagedStore, type ItemName, type Mark } from './managed.store';
import type { WantedConfig } from './read-file';

const idOf = ({ section, name }: ItemName): string => `${section}.${name}`;

export type ListedBefore = (policy: string, override: Override) => boolean;

/** A key has one permanent override, but may have several temporary ones. */
const hashOf = (override: Override): number =>
  keyHashOf(override.expiresAt ? `${placeOf(override)} ${override.key}` : override.key);

const mayUse = (actor: Actor, { policy }: Mark): boolean =>
  policy === null ? actor.policies === null : mayUsePolicy(actor, policy);

/** Remembers what config files manage, so that a live edit of it is never undone without a word. */
@Injectable()
export class ManagedItems {
  constructor(
    private readonly database: Database,
    private readonly store: ManagedStore,
    private readonly catalog: PolicyCatalog,
    private readonly audit: AuditLog,
    private readonly hooks: PolicyHooks,
  ) {
    hooks.onKeysSecret((policy) => store.forgetItemsNaming(policy));
    hooks.onKeysSecret((policy) => store.hashParentKeys(policy));
    hooks.onErase((policy, key) => store.forgetItemsNaming(policy, key));
  }

  async list(
    { section, name, cursor, limit }: ManagedQuery,
    actor: Actor,
  ): Promise<Page<ManagedItem>> {
    const marks = (await this.store.find(name === undefined ? undefined : [name])).filter(
      (mark) => (section ?? mark.section) === mark.section && mayUse(actor, mark),
    );
    const shown = marks
      .slice(marks.findIndex((mark) => idOf(mark) === cursor) + 1)
      .slice(0, limit + 1);
    const items = new Map<string, object>();
    for (const other of this.hooks.sections) {
      if (!shown.some((mark) => mark.section === other.name)) continue;
      for (const item of await other.read())
        items.set(idOf({ section: other.name, name: item.name }), item);
    }
    const state = await this.catalog.fresh();
    const views = shown.map((mark) => {
      const { section, name, source, appliedAt, managesOverrides } = mark;
      const live = section === POLICIES ? state.get(name)?.policy : items.get(idOf(mark));
      return {
        id: idOf(mark),
        section,
        name,
        source,
        appliedAt: appliedAt.toISOString(),
        managesOverrides,
        ...driftOf(mark, live ?? null),
      };
    });
    return pageOf(views, limit, idOf);
  }

  async release(id: string, request: ChangeRequest): Promise<void> {
    const mark = (await this.store.find([id.slice(id.indexOf('.') + 1)])).find(
      (found) => idOf(found) === id,
    );
    if (!mark || !mayUse(request.actor, mark)) throw Problem.notFound(`No file manages ${id}`);
    await this.database.transaction((tx) => this.save(tx, [mark], [], [], request));
  }

  async warningsFor(draft: Draft): Promise<FieldError[]> {
    return (await this.marksOf(draft)).flatMap(([item, mark]) =>
      mark.source === draft.source ? [] : driftWarning(item, mark, draft),
    );
  }

  async undoneBy(draft: Draft, state: CatalogState): Promise<UndoneDrift[]> {
    return (await this.marksOf(draft)).flatMap(([item, mark]) => undoneDrift(item, mark, state));
  }

  /** Tells the temporary overrides that this source listed last time from those that were set live. */
  async listedBefore(source: string | undefined): Promise<ListedBefore> {
    const marks = source ? await this.store.find() : [];
    const listed = new Map(
      marks
        .filter((mark) => mark.section === POLICIES && mark.source === source)
        .map(({ name, keyHashes }) => [name, new Set(keyHashes)]),
    );
    return (policy, override) => listed.get(policy)?.has(hashOf(override)) ?? false;
  }

  /** The write that marks what the file lists, and forgets what its source no longer does. */
  async marking(
    file: WantedConfig,
    draft: Draft,
    request: ChangeRequest & ApplyQuery,
  ): Promise<Draft['writeWithCommit']> {
    const { source, actor } = request;
    if (!source || request.dryRun) return undefined;
    const deleted = new Set(touchedBy(draft).flatMap((item) => (item.after ? [] : idOf(item))));
    const hasList = (section: string): boolean =>
      section === POLICIES ? Boolean(file.policies) : file.items.has(section);
    const earlier = (await this.store.find()).filter((mark) => mayUse(actor, mark));
    return (tx, version) => {
      const marks = this.marksIn(file, draft, { source, version, appliedAt: new Date() });
      const listed = new Set(marks.map(idOf));
      const dropped = earlier.filter(
        (mark) =>
          !listed.has(idOf(mark)) &&
          (deleted.has(idOf(mark)) || (mark.source === source && hasList(mark.section))),
      );
      return this.save(tx, dropped, marks, earlier, request);
    };
  }

  private marksIn(
    { policies, items }: WantedConfig,
    draft: Draft,
    apply: Pick<Mark, 'source' | 'version' | 'appliedAt'>,
  ): Mark[] {
    const applied = new Map(draft.policies.map(({ name, after }) => [name, after]));
    const ofPolicies = [...(policies ?? [])].map(([name, { overrides }]) => ({
      ...apply,
      section: POLICIES,
      name,
      policy: name,
      fields: applied.get(name)!,
      managesOverrides: overrides !== undefined,
      keyHashes: [...(overrides?.tree.inOrder() ?? [])].flatMap(layersOf).map(hashOf),
    }));
    const ofItems = [...items].flatMap(([section, listed]) =>
      listed.map((item) => ({
        ...apply,
        section,
        name: item.name,
        policy: this.hooks.section(section).policyOf(item) ?? null,
        fields: item,
        managesOverrides: false,
        keyHashes: [],
      })),
    );
    return [...ofPolicies, ...ofItems];
  }

  private async marksOf(draft: Draft): Promise<[Touched, Mark][]> {
    const touched = touchedBy(draft);
    if (touched.length === 0) return [];
    const marks = new Map(
      (await this.store.find(touched.map(({ name }) => name))).map((mark) => [idOf(mark), mark]),
    );
    return touched.flatMap((item): [Touched, Mark][] => {
      const mark = marks.get(idOf(item));
      return mark ? [[item, mark]] : [];
    });
  }

  /** The history tells when something came under a file and when it left, but not of each apply. */
  private async save(
    tx: Transaction,
    removed: Mark[],
    added: Mark[],
    earlier: Mark[],
    { actor, reason }: ChangeRequest,
  ): Promise<void> {
    const known = new Set(earlier.map(idOf));
    const entry = (action: 'manage' | 'release', { name, policy, source }: Mark): AuditRecord => ({
      actor,
      reason,
      action: `config.${action}`,
      subject: name,
      policy,
      [action === 'manage' ? 'after' : 'before']: { source },
    });
    const records = [
      ...removed.map((mark) => entry('release', mark)),
      ...added.flatMap((mark) => (known.has(idOf(mark)) ? [] : entry('manage', mark))),
    ];
    await this.store.replace(tx, removed, added);
    for (const batch of batchesOf(records)) await this.audit.record(tx, ...batch);
  }
}
