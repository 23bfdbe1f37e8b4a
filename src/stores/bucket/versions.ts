import { isRefusal, unlessMissing } from '../store-error.ts';
import { xmlElements, xmlText } from '../xml.ts';
import type { Bucket } from './bucket.ts';
import { act, ask } from './calls.ts';

/** Gives a function that deletes an object. If that leaves a delete marker, it deletes the versions too, until the store refuses that. */
export function purger(bucket: Bucket): (key: string) => Promise<void> {
  let isRefused = false;
  return async (key) => {
    const reply = await unlessMissing(act(bucket, { method: 'DELETE', key }));
    if (isRefused || reply?.header(`${bucket.vendor}-delete-marker`) !== 'true') return;
    try {
      const query = { prefix: key, versions: '' };
      const xml = await ask(bucket, { method: 'GET', key: '', query }, 'ListVersionsResult');
      // The markers go last, since the object would be back without them.
      for (const version of ['Version', 'DeleteMarker'].flatMap((name) => xmlElements(xml, name))) {
        if (xmlText(version, 'Key') !== key) continue;
        const versionId = xmlText(version, 'VersionId');
        await unlessMissing(act(bucket, { method: 'DELETE', key, query: { versionId } }));
      }
    } catch (error) {
      if (!isRefusal(error)) throw error;
      isRefused = true;
    }
  };
}
