import type { Override } from '@spillway/contracts';
import { hashSecretKey, isHashedKey } from '@spillway/contracts/keys';
import { mapLayers } from '../catalog/override-stack';

/** Shorter keys are no credentials, and turn up by chance inside other words. */
const MIN_QUOTED_LENGTH = 6;

/** People also paste a key into its note, or into the reason for a change. */
export function withKeyHashed(text: string, key: string): string {
  return key.length < MIN_QUOTED_LENGTH ? text : text.replaceAll(key, hashSecretKey(key));
}

/** An override as it is stored once its policy's keys are secret. */
export function underHash(override: Override): Override {
  const { key } = override;
  return mapLayers(override, (layer) =>
    isHashedKey(key)
      ? layer
      : { ...layer, key: hashSecretKey(key), note: layer.note && withKeyHashed(layer.note, key) },
  );
}
