import type { Reply } from '../../net/client.ts';
import type { Call, Session } from '../bucket/calls.ts';
import { ask } from '../bucket/calls.ts';
import { Renewable } from '../credentials/renewable.ts';
import { timeOf } from '../wire.ts';
import { xmlText } from '../xml.ts';
import type { AwsKeys } from './signer.ts';

/** A directory bucket takes calls under the keys of a session, which lasts five minutes. */
export function inSessions(
  withOwnKeys: Session['call'],
  send: (call: Call, keys: AwsKeys) => Promise<Reply>,
): Session['call'] {
  const sessions = new Renewable(async () => {
    const call = { method: 'GET', key: '', query: { session: '' } };
    const xml = await ask({ call: withOwnKeys }, call, 'CreateSessionResult');
    const keys = {
      accessKeyId: xmlText(xml, 'AccessKeyId'),
      secretAccessKey: xmlText(xml, 'SecretAccessKey'),
    };
    return {
      value: { keys, token: xmlText(xml, 'SessionToken') },
      expiresAt: timeOf(xmlText(xml, 'Expiration')),
    };
  });
  return (given) => {
    // It knows no Content-MD5, and a copy needs the caller's own keys.
    const call: Call = { ...given, guard: given.guard === 'none' ? 'none' : 'sha256' };
    if (call.headers?.['x-amz-copy-source']) return withOwnKeys(call);
    return sessions.use(({ keys, token }) =>
      send({ ...call, headers: { ...call.headers, 'x-amz-s3session-token': token } }, keys),
    );
  };
}
