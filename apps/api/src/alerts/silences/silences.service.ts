import { Injectable } from '@nestjs/common';
import {
  durationMs,
  MAX_SILENCES,
  type Page,
  type Silence,
  type SilenceInput,
  type SilenceQuery,
} from '@spillway/contracts';
import type { Actor } from '../../access';
import { AuditLog, type AuditRecord } from '../../audit';
import { Problem } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { AlertSetup } from '../alert-setup';
import { assertMayAccess, mayAccess } from '../policy-access';
import { RulesStore } from '../rules/rules.store';
import { storedSelection } from '../stored-selection';
import { SilencesStore } from './silences.store';

const auditedFields = ({ id, state, createdBy, ...fields }: Silence): object => fields;

function audited({ policy, key }: Silence): Pick<AuditRecord, 'subject' | 'policy' | 'key'> {
  return { subject: key ?? policy ?? 'alerts', policy, key };
}

@Injectable()
export class SilencesService {
  constructor(
    private readonly setup: AlertSetup,
    private readonly store: SilencesStore,
    private readonly rules: RulesStore,
    private readonly catalog: PolicyCatalog,
    private readonly audit: AuditLog,
  ) {}

  list(query: SilenceQuery, actor: Actor): Promise<Page<Silence>> {
    return this.store.list(query, actor.policies);
  }

  async create(input: SilenceInput, actor: Actor): Promise<Silence> {
    assertMayAccess(actor, input.policy);
    const { ruleId = null, policy = null, match, note } = input;
    const prefix = match === 'prefix' ? input.key : undefined;
    const exactKey = storedSelection(
      await this.catalog.fresh(),
      input.policy,
      prefix === undefined ? input.key : undefined,
      prefix,
    );
    const startsAt = new Date(input.startsAt ?? Date.now());
    const endsAt = new Date(startsAt.getTime() + durationMs(input.duration));
    if (endsAt <= new Date())
      throw Problem.invalidField('startsAt', 'is so early that the silence is already over');

    return this.setup.change(async (tx) => {
      if (ruleId !== null && !(await this.rules.find(tx, { id: ruleId }))) {
        throw Problem.invalidField('ruleId', 'names a rule that does not exist');
      }
      if ((await this.store.countCurrent(tx)) >= MAX_SILENCES) {
        throw Problem.conflict(`There may be at most ${MAX_SILENCES} silences at a time`);
      }
      const key = exactKey ?? input.key ?? null;
      const fields = { ruleId, policy, key, match, startsAt, endsAt, note, createdBy: actor.name };
      const silence = await this.store.create(tx, fields);
      await this.audit.record(tx, {
        actor,
        action: 'silence.create',
        ...audited(silence),
        reason: note,
        after: auditedFields(silence),
      });
      return silence;
    });
  }

  end(id: string, actor: Actor): Promise<void> {
    return this.setup.change(async (tx) => {
      const before = await this.store.find(tx, id);
      if (!before || !mayAccess(actor, before.policy))
        throw Problem.notFound('There is no silence with this id');
      if (before.state === 'ended') return;
      const after = await this.store.end(tx, id);
      await this.audit.record(tx, {
        actor,
        action: 'silence.end',
        ...audited(before),
        before: auditedFields(before),
        after: auditedFields(after),
      });
    });
  }
}
