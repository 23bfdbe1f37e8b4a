import { field, parseJson, textOf } from '../../base/json.ts';
import type { Reply, Request } from '../../net/client.ts';
import { isSuccess } from '../../net/message.ts';
import { googleCredentials } from '../credentials/google.ts';
import { escapeText } from '../keys.ts';
import type { GcsLocation } from '../location-types.ts';
import { settingsOf } from '../settings.ts';
import { refusal } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import { checkBucketName, createClient, parseUrl } from '../wire.ts';

export const RESUME_INCOMPLETE = 308;

export interface GcsSession {
  /** The bucket's path. */
  root: string;
  pathOf: (key: string) => string;
  /** Throws on a refusal. */
  send: (request: Omit<Request, 'url'>) => Promise<Reply>;
}

export function openSession(location: GcsLocation, context: StoreContext): GcsSession {
  const root = `/storage/v1/b/${checkBucketName(location)}`;
  const { gcsEmulator } = settingsOf(context);
  const url = gcsEmulator
    ? parseUrl('STORAGE_EMULATOR_HOST', gcsEmulator, 'http')
    : new URL('https://storage.googleapis.com');
  const client = createClient(context);
  const credentials = googleCredentials(location.serviceAccountKeySecret, context);
  return {
    root,
    pathOf: (key) => `${root}/o/${escapeText(key)}`,
    send: (request) =>
      credentials.use(async (granted) => {
        const reply = await client.send({
          ...request,
          url,
          headers: { ...request.headers, ...granted },
        });
        if (isSuccess(reply) || reply.status === RESUME_INCOMPLETE) return reply;
        const message = messageIn(await reply.text());
        throw refusal(reply, codeOf(message), message);
      }),
  };
}

function messageIn(body: string): string {
  try {
    return textOf(field(field(parseJson('the answer', body), 'error'), 'message'));
  } catch {
    // A download's refusal is plain text.
    return body.startsWith('<') ? '' : body;
  }
}

/** S3's code for the same thing. Google has only the message to tell these apart. */
function codeOf(message: string): string {
  if (message.includes('bucket does not exist')) return 'NoSuchBucket';
  return /(CRC32C|MD5).* doesn't match/i.test(message) ? 'BadDigest' : '';
}
