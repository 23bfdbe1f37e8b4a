// Debian's docker-registry on loopback, for images that have a description and no layer.
import { hash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, needsProgram, scratchFolder, start } from './process.ts';
import { freePort } from './stores/servers.ts';

const OCI = 'application/vnd.oci.image';

/** Gives a function that pushes an image for some platforms, as a list if they are several, and gives its name. */
export async function imageRegistry(t) {
  needsProgram(t, 'docker-registry');
  const [folder, host] = [scratchFolder(t), `127.0.0.1:${await freePort()}`];
  const config = { version: '0.1', storage: { inmemory: {} }, http: { addr: host } };
  writeFileSync(join(folder, 'config.yml'), JSON.stringify(config));
  start(t, ['docker-registry', 'serve', join(folder, 'config.yml')]);
  await eventually('the registry', () => fetch(`http://${host}/v2/`).catch(() => false));

  const base = `http://${host}/v2/argoexec`;
  const put = async (mediaType, value, urlOf) => {
    const body = JSON.stringify(value);
    const digest = `sha256:${hash('sha256', body)}`;
    const headers = { 'content-type': mediaType };
    const reply = await fetch(await urlOf(digest), { method: 'PUT', headers, body });
    if (!reply.ok) throw new Error(`the registry refused ${mediaType}: ${await reply.text()}`);
    return { mediaType, digest, size: body.length };
  };
  const blobUrl = async (digest) => {
    const { headers } = await fetch(`${base}/blobs/uploads/`, { method: 'POST' });
    return `${headers.get('location')}&digest=${digest}`;
  };
  const putManifest = (kind, tag, fields) => {
    const mediaType = `${OCI}.${kind}.v1+json`;
    return put(
      mediaType,
      { schemaVersion: 2, mediaType, ...fields },
      () => `${base}/manifests/${tag}`,
    );
  };
  return async (tag, platforms, User = '') => {
    const manifests = [];
    for (const platform of platforms) {
      const blob = await put(`${OCI}.config.v1+json`, { ...platform, config: { User } }, blobUrl);
      manifests.push({
        ...(await putManifest('manifest', tag, { config: blob, layers: [] })),
        platform,
      });
    }
    if (platforms.length > 1) await putManifest('index', tag, { manifests });
    return `${host}/argoexec:${tag}`;
  };
}
