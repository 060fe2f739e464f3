import { Body, Controller, Delete, Get, Param, Patch, Post, Query } from '@nestjs/common';
import {
  channelInputSchema,
  channelPatchSchema,
  channelSchema,
  deliverySchema,
  pageQuerySchema,
  pageSchema,
  type Channel,
  type ChannelInput,
  type ChannelPatch,
  type Delivery,
  type Page,
  type PageQuery,
} from '@spillway/contracts';
import { Allow, CurrentActor, type Actor } from '../../access';
import { Documented } from '../../platform';
import { Requester, type ChangeRequest } from '../../policies';
import { ChannelsService } from './channels.service';

@Controller('channels')
export class ChannelsController {
  constructor(private readonly channels: ChannelsService) {}

  @Get()
  @Allow('viewer')
  @Documented('List channels, without their secrets', pageSchema(channelSchema))
  list(@Query({ schema: pageQuerySchema }) query: PageQuery): Promise<Page<Channel>> {
    return this.channels.list(query);
  }

  @Get(':id')
  @Allow('viewer')
  @Documented('Read a channel, without its secrets', channelSchema)
  get(@Param('id') id: string): Promise<Channel> {
    return this.channels.get(id);
  }

  @Post()
  @Allow('admin')
  @Documented('Create a channel', channelSchema, 201)
  create(
    @Body({ schema: channelInputSchema }) body: ChannelInput,
    @CurrentActor() actor: Actor,
  ): Promise<Channel> {
    return this.channels.create(body, actor);
  }

  @Patch(':id')
  @Allow('admin')
  @Documented('Change some fields of a channel; null removes one', channelSchema)
  update(
    @Param('id') id: string,
    @Body({ schema: channelPatchSchema }) body: ChannelPatch,
    @Requester() request: ChangeRequest,
  ): Promise<Channel> {
    return this.channels.update(id, body, request);
  }

  @Delete(':id')
  @Allow('admin')
  @Documented('Delete a channel that no rule uses, and close its incidents')
  delete(@Param('id') id: string, @CurrentActor() actor: Actor): Promise<void> {
    return this.channels.delete(id, actor);
  }

  @Post(':id/test')
  @Allow('admin')
  @Documented('Send a test message, and say how it went', deliverySchema)
  test(@Param('id') id: string): Promise<Delivery> {
    return this.channels.test(id);
  }
}
