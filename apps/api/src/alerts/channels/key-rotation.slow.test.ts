import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { expect, it, onTestFinished } from 'vitest';
import { writeBackup } from '../../platform/backup/write-backup';
import { describeOnEachDatabase, startTestApi } from '../../testing';
import { startReceiver } from '../testing/receivers';

const [FIRST, SECOND] = ['the-first-key-of-the-tests', 'the-second-key-of-the-tests'];

describeOnEachDatabase('channel secrets', (kind) => {
  it(
    'are encrypted at the next start, follow a new key, and survive a wrong one',
    { timeout: 240_000 },
    async () => {
      const api = await startTestApi(kind);
      onTestFinished(() => api.stop());
      const { url, received } = await startReceiver();
      const addChannel = (name: string) =>
        api.post('/channels', {
          name,
          type: 'webhook',
          url: `${url}/HIDDEN`,
          authorization: 'Bearer HIDDEN',
        });
      const restartWith = (key?: string, previous?: string, more = {}) =>
        api.restart({ SPILLWAY_SECRET_KEY: key, SPILLWAY_PREVIOUS_SECRET_KEY: previous, ...more });
      async function backup() {
        const file = new PassThrough();
        const [bytes] = await Promise.all([buffer(file), writeBackup(api.database, file)]);
        return String(gunzipSync(bytes));
      }
      async function expectAllWork() {
        for (const { id } of channels) await api.post(`/channels/${id}/test`);
        const sent = received
          .splice(0)
          .map(({ path, headers }) => `${path} ${headers.authorization}`);
        expect(sent).toEqual(channels.map(() => '/HIDDEN Bearer HIDDEN'));
      }
      const keepsChannels = { SPILLWAY_DELETE_LOCKED_CHANNELS: undefined };
      const channels = [await addChannel('before')];
      expect(await backup()).toContain('HIDDEN');

      await restartWith(FIRST);
      channels.push(await addChannel('after'));
      await api.patch(`/channels/${channels[0].id}`, { name: 'renamed' });
      await expectAllWork();
      expect(await backup()).not.toMatch(/HIDDEN|whsec_/);
      expect((await api.get('/deliveries')).items[0].channelType).toBe('webhook');

      await expect(restartWith(SECOND)).rejects.toThrow(
        /^SPILLWAY_SECRET_KEY does not open the encrypted secrets of 2 alert channels\. Nothing was changed/,
      );
      await expect(restartWith()).rejects.toThrow(/^SPILLWAY_SECRET_KEY is not set/);
      await restartWith(SECOND, FIRST);
      await restartWith(SECOND);
      await expectAllWork();

      const rule = { name: 'R', kind: 'rejections', threshold: 1, channelIds: [channels[0].id] };
      const { id } = await api.post('/alert-rules', rule);
      await restartWith(FIRST, undefined, { SPILLWAY_DELETE_LOCKED_CHANNELS: 'true' });
      expect((await api.get('/channels')).items).toEqual([]);
      expect((await api.get(`/alert-rules/${id}`)).channelIds).toEqual([]);

      // With no channel left, a replica must still not start under another key, or none.
      await expect(restartWith(SECOND, undefined, keepsChannels)).rejects.toThrow(
        /^SPILLWAY_SECRET_KEY does not open/,
      );
      await expect(restartWith()).rejects.toThrow(/^SPILLWAY_SECRET_KEY is not set/);
    },
  );
});
