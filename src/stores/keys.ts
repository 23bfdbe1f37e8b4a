import { posix } from 'node:path';

/** Without `.`, `..`, doubled slashes and a last slash, as Argo's executor cleans a key. */
export function cleanKey(key: string): string {
  return key === '' ? '' : posix.normalize(key).replace(/(?<=.)\/$/s, '');
}

/** The key of the file `name` in the folder that is stored at `key`. A marker keeps its slash. */
export function memberKey(key: string, name: string): string {
  return posix.join(key, name === '' ? '/' : name);
}

export function keyOfUrl(url: string): string {
  const { path } = splitUrl(url);
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

/** `url` with `key` as its path. Its own path keeps its escapes, which a signature may cover. */
export function urlWithKey(url: string, key: string): string {
  if (keyOfUrl(url) === key) return url;
  const { origin, rest } = splitUrl(url);
  return origin + escapePath(key.startsWith('/') ? key : `/${key}`) + rest;
}

/** Leaves only letters, digits and `-._~`, as signatures want it. */
export function escapeText(text: string): string {
  const hex = (mark: string): string => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(text).replace(/[!'()*]/g, hex);
}

export function escapePath(path: string): string {
  return path.split('/').map(escapeText).join('/');
}

function splitUrl(url: string): { origin: string; path: string; rest: string } {
  const [, origin = '', path = '', rest = ''] =
    /^([a-z][a-z\d+.-]*:\/\/[^/?#]*)?([^?#]*)(.*)$/is.exec(url) ?? [];
  return { origin, path, rest };
}
