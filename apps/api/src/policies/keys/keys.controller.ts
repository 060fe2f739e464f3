import { Body, Controller, Get, Param, Post, Query } from '@nestjs/common';
import {
  blockRequestSchema,
  changeQuerySchema,
  changeReplySchema,
  keyLookupSchema,
  keyReplySchema,
  keyRequestSchema,
  lookupRequestSchema,
  previewQuerySchema,
  type BlockRequest,
  type ChangeQuery,
  type ChangeReply,
  type KeyLookup,
  type KeyReply,
  type KeyRequest,
  type LookupRequest,
  type PreviewQuery,
} from '@spillway/contracts';
import { Allow, CurrentActor, type Actor } from '../../access';
import { Documented } from '../../platform';
import { Requester, type ChangeRequest } from '../changes/change-request';
import { KeyEraser } from './key-eraser';
import { KeysService } from './keys.service';

@Controller('policies/:name/keys')
export class KeysController {
  constructor(
    private readonly keys: KeysService,
    private readonly eraser: KeyEraser,
  ) {}

  @Get('lookup')
  @Allow('viewer')
  @Documented('Explain which limit applies to a key', keyLookupSchema)
  lookUp(
    @Param('name') name: string,
    @Query({ schema: lookupRequestSchema }) asked: LookupRequest,
    @CurrentActor() actor: Actor,
  ): Promise<KeyLookup> {
    return this.keys.lookUp(name, asked, actor);
  }

  @Post('lookup')
  @Allow('viewer')
  @Documented('Explain which limit applies to a key that must not appear in a URL', keyLookupSchema)
  lookUpPasted(
    @Param('name') name: string,
    @Body({ schema: lookupRequestSchema }) asked: LookupRequest,
    @CurrentActor() actor: Actor,
  ): Promise<KeyLookup> {
    return this.keys.lookUp(name, asked, actor);
  }

  @Post('block')
  @Allow('support')
  @Documented('Block a key, for a time or until it is unblocked', keyReplySchema)
  block(
    @Param('name') name: string,
    @Body({ schema: blockRequestSchema }) body: BlockRequest,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<KeyReply> {
    return this.keys.block(name, body, { ...requester, ...query });
  }

  @Post('unblock')
  @Allow('support')
  @Documented('Delete the overrides that block a key', keyReplySchema)
  unblock(
    @Param('name') name: string,
    @Body({ schema: keyRequestSchema }) body: KeyRequest,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<KeyReply> {
    return this.keys.unblock(name, body.key, { ...requester, ...query });
  }

  @Post('refill')
  @Allow('support')
  @Documented("Fill a key's bucket now", keyReplySchema)
  refill(
    @Param('name') name: string,
    @Body({ schema: keyRequestSchema }) body: KeyRequest,
    @Query({ schema: changeQuerySchema }) query: ChangeQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<KeyReply> {
    return this.keys.refill(name, body.key, { ...requester, ...query });
  }

  @Post('erase')
  @Allow('admin')
  @Documented('Erase all that is stored about a key, for good', changeReplySchema)
  erase(
    @Param('name') name: string,
    @Body({ schema: keyRequestSchema }) body: KeyRequest,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @Requester() requester: ChangeRequest,
  ): Promise<ChangeReply> {
    return this.eraser.erase(name, body.key, { ...requester, ...query });
  }
}
