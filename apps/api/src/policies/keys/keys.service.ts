import { Injectable } from '@nestjs/common';
import {
  callerPlanIn,
  resolveTerms,
  UNTIL_LIFTED,
  type BlockRequest,
  type KeyLookup,
  type KeyReply,
  type LookupRequest,
} from '@spillway/contracts';
import type { Actor } from '../../access';
import type { PolicyState } from '../catalog/catalog-state';
import { isBlock } from '../catalog/override-stack';
import { PolicyCatalog } from '../catalog/policy-catalog';
import type { ChangeRequest } from '../changes/change-request';
import { ChangeWriter } from '../changes/change-writer';
import { OverrideEditor } from '../overrides/override-editor';
import { RelativeEnds } from '../overrides/relative-ends';
import { PolicyHooks } from '../policy-hooks';
import { lookUpKey } from './key-lookup';

@Injectable()
export class KeysService {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly writer: ChangeWriter,
    private readonly hooks: PolicyHooks,
  ) {}

  async lookUp(name: string, asked: LookupRequest, actor: Actor): Promise<KeyLookup> {
    return lookUpKey(await this.catalog.fresh(), name, asked, actor, this.catalog.unitOf);
  }

  block(
    name: string,
    { key, expiresIn, note }: BlockRequest,
    request: ChangeRequest,
  ): Promise<KeyReply> {
    const ends = new RelativeEnds();
    const expiresAt = expiresIn ? ends.after(expiresIn) : UNTIL_LIFTED;
    const block = { match: 'exact', capacity: 0, expiresAt, note: note || undefined } as const;
    return this.act(
      'block',
      name,
      key,
      request,
      (editor, storedKey) => editor.add({ key: storedKey, ...block }),
      ends,
    );
  }

  unblock(name: string, key: string, request: ChangeRequest): Promise<KeyReply> {
    return this.act('unblock', name, key, request, (editor, storedKey, { policy, overrides }) => {
      for (const layer of overrides.matching(storedKey, Date.now())) {
        const blocks = isBlock(layer) || (layer.plan && resolveTerms(policy, layer).capacity === 0);
        if (blocks && layer.match === 'exact') editor.remove(layer);
      }
    });
  }

  async refill(name: string, key: string, request: ChangeRequest): Promise<KeyReply> {
    // The ledger goes first: told sooner, an instance would ask it and learn "empty" again.
    const storedKey = (await this.catalog.fresh()).storedKey(name, key);
    for (const refill of this.hooks.refillers) await refill(name, storedKey);
    return this.act('refill', name, key, request);
  }

  private async act(
    verb: 'block' | 'unblock' | 'refill',
    name: string,
    key: string,
    request: ChangeRequest,
    edit?: (editor: OverrideEditor, storedKey: string, current: PolicyState) => void,
    ends?: RelativeEnds,
  ): Promise<KeyReply> {
    const { after, fingerprint, receipt } = await this.writer.write(request, (state) => {
      const current = state.require(name);
      const storedKey = state.storedKey(name, key);
      const editor = new OverrideEditor(current);
      edit?.(editor, storedKey, current);
      return {
        policies: [editor.toDraft()],
        keyAction: { verb, key: storedKey },
        durationsByEnd: ends?.durationsByEnd,
      };
    });
    const lookup = lookUpKey(
      after,
      name,
      { key, plan: callerPlanIn(receipt) },
      request.actor,
      this.catalog.unitOf,
    );
    return { ...lookup, fingerprint, change: receipt };
  }
}
