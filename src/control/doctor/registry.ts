// Reads an image's description from its registry, without credentials.
import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, itemsOf, parseJson } from '../../base/json.ts';
import type { Client, Reply } from '../../net/client.ts';
import { isSuccess } from '../../net/message.ts';
import { sendFollowing } from '../../net/redirects.ts';

export interface Platform {
  os: string;
  architecture: string;
  /** Windows' build, such as `10.0.20348`. Empty if there is none. */
  build: string;
}

export interface ImageFacts {
  platforms: Platform[];
  /** That of its first Linux image. Empty for root. */
  user: string;
}

const LIMIT_MS = 15_000;
const TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
];

export async function readImage(client: Client, image: string): Promise<ImageFacts> {
  const { base, reference } = addressOf(image);
  const headers: Record<string, string> = { accept: TYPES.join(', ') };
  const get = (url: URL): Promise<Reply> =>
    sendFollowing(client, { method: 'GET', url, headers, limitMs: LIMIT_MS });
  const parse = async (reply: Reply): Promise<Json> => {
    const text = await reply.text();
    if (isSuccess(reply)) return parseJson("the registry's answer", text);
    throw new Error(
      `the registry of ${image} answered ${reply.status} to a request without credentials`,
    );
  };
  const read = async (path: string): Promise<Json> => {
    const reply = await get(new URL(`${base}/${path}`));
    const service =
      reply.status === 401 &&
      !headers.authorization &&
      tokenService(reply.header('www-authenticate'));
    if (!service) return parse(reply);
    reply.discard();
    const grant = await parse(await get(service));
    headers.authorization = `Bearer ${textAt(grant, 'token') || textAt(grant, 'access_token')}`;
    return read(path);
  };

  const top = await read(`manifests/${reference}`);
  const listed = itemsOf(field(top, 'manifests'));
  const chosen = listed.find((each) => textAt(each, 'platform', 'os') === 'linux') ?? listed[0];
  const manifest = chosen ? await read(`manifests/${textAt(chosen, 'digest')}`) : top;
  const config = await read(`blobs/${textAt(manifest, 'config', 'digest')}`);
  const platforms = (chosen ? listed.map((each) => jsonAt(each, 'platform')) : [config]).map(
    (each) => ({
      os: textAt(each, 'os'),
      architecture: textAt(each, 'architecture'),
      build: textAt(each, 'os.version').split('.').slice(0, 3).join('.'),
    }),
  );
  return { platforms, user: textAt(config, 'config', 'User') };
}

/** As containerd does, it speaks plain HTTP to a registry on loopback, and to no other. */
export function addressOf(image: string): { base: string; reference: string } {
  const parts =
    /^(?:(localhost|[^/]*[.:][^/]*)\/)?([^:@]+)(?::([^@]+))?(?:@(.+))?$/.exec(image) ?? [];
  const [, host = 'docker.io', path = '', tag = 'latest', digest] = parts;
  const isHub = host === 'docker.io';
  const scheme = /^(localhost|127\.0\.0\.1|\[::1\])(:|$)/.test(host) ? 'http' : 'https';
  const repository = isHub && !path.includes('/') ? `library/${path}` : path;
  return {
    base: `${scheme}://${isHub ? 'registry-1.docker.io' : host}/v2/${repository}`,
    reference: digest ?? tag,
  };
}

function tokenService(challenge: string): URL | undefined {
  const value = (name: string): string =>
    new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1] ?? '';
  const url = /^bearer /i.test(challenge) ? URL.parse(value('realm')) : null;
  for (const name of ['service', 'scope'].filter(value)) url?.searchParams.set(name, value(name));
  return url ?? undefined;
}
