import { writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { fromIni } from '@aws-sdk/credential-provider-ini';
import {
  getDefaultRoleAssumer,
  getDefaultRoleAssumerWithWebIdentity,
  STSClient,
} from '@aws-sdk/nested-clients/sts';
import { describe, expect, test } from 'vitest';
import { isTransient } from '../../../../src/net/transient.ts';
import { fetchAwsKeys } from '../../../../src/stores/credentials/aws-chain.ts';
import { stsEndpoint } from '../../../../src/stores/credentials/aws-sts.ts';
import { Renewable } from '../../../../src/stores/credentials/renewable.ts';
import { StoreError } from '../../../../src/stores/store-error.ts';
import { scratchFolder } from '../../../support/process.ts';
import { certificate, storePod } from '../../../support/stores/context.ts';
import { serve } from '../../../support/stores/proxy.ts';

const LATER = '2096-01-01T00:00:00Z';
const GRANT = JSON.stringify({ AccessKeyId: 'granted', SecretAccessKey: 'x', Expiration: LATER });

function fetchWith(t, variables, identity) {
  const { context } = storePod(t, { HOME: scratchFolder(t), ...variables });
  const plain = { roleARN: '', useSDKCreds: false, region: '', bucketRegion: '', ca: [] };
  return fetchAwsKeys({ ...plain, ...identity }, context);
}

function fileWith(t, content) {
  const file = `${scratchFolder(t)}/file`;
  writeFileSync(file, content);
  return file;
}

/** Refuses with each of `codes` in turn, and then gives keys that are named after the role. */
async function fakeSts(t, codes = [], options) {
  const calls = [];
  const answer = async (request, response) => {
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    const code = codes[calls.length];
    calls.push({ ...form, signer: /Credential=(\w+)/.exec(request.headers.authorization)?.[1] });
    if (code) return response.writeHead(400).end(`<Error><Code>${code}</Code></Error>`);
    response.end(
      `<${form.Action}Response><${form.Action}Result><Credentials><AccessKeyId>${form.RoleArn}</AccessKeyId><SecretAccessKey>x</SecretAccessKey>` +
        `<SessionToken>x</SessionToken><Expiration>${LATER}</Expiration></Credentials></${form.Action}Result></${form.Action}Response>`,
    );
  };
  const { url } = await serve(t, answer, options);
  const web = { AWS_WEB_IDENTITY_TOKEN_FILE: fileWith(t, 'jwt\n'), AWS_ROLE_ARN: 'web' };
  return { calls, url, variables: { AWS_ENDPOINT_URL_STS: url, ...web } };
}

describe('STS', () => {
  test.for([
    'eu-west-1',
    'cn-north-1',
    'us-gov-west-1',
    'eusc-de-east-1',
    'us-iso-east-1',
    'us-isob-east-1',
    'us-isof-south-1',
    'eu-isoe-west-1',
  ])("in %s is where AWS's own rules say, with FIPS and dual stack too", (region) => {
    const { endpointProvider } = new STSClient({ region }).config;
    for (const usesFips of [false, true]) {
      for (const usesDualStack of [false, true]) {
        const theirs = endpointProvider({
          Region: region,
          UseFIPS: usesFips,
          UseDualStack: usesDualStack,
        });
        const ours = stsEndpoint({ url: '', region, usesFips, usesDualStack });
        expect(ours.url.href).toBe(theirs.url.href);
      }
    }
  });

  test.for(['InvalidIdentityToken', 'ExpiredTokenException'])(
    'is asked again after %s',
    async (code, t) => {
      const { variables, calls } = await fakeSts(t, [code, code]);
      expect(await fetchWith(t, variables)).toMatchObject({ accessKeyId: 'web' });
      expect(calls.map((call) => call.WebIdentityToken)).toEqual(['jwt', 'jwt', 'jwt']);
    },
  );

  test.for([
    ['IDPCommunicationError', true],
    ['Throttling', true],
    ['AccessDenied', false],
  ])('names %s, which may pass: %s', async ([code, passes], t) => {
    const error = await fetchWith(t, (await fakeSts(t, [code])).variables).catch((it) => it);
    expect([error.message, isTransient(error)]).toEqual([expect.stringContaining(code), passes]);
  });

  test('may have the CA in AWS_CA_BUNDLE', async (t) => {
    const tls = certificate(t);
    const { variables } = await fakeSts(t, [], { tls });
    const fetchTrusting = (file) =>
      fetchWith(t, { ...variables, AWS_CA_BUNDLE: file }, { useSDKCreds: true });
    await expect(fetchTrusting('')).rejects.toThrow('self-signed certificate');
    await expect(fetchTrusting(fileWith(t, 'text'))).rejects.toThrow('holds no PEM certificate');
    expect(await fetchTrusting(tls.certFile)).toMatchObject({ accessKeyId: 'web' });
  });

  test("doesn't take the token to where it redirects", async (t) => {
    const { variables, calls, url } = await fakeSts(t);
    const first = await serve(t, (_request, response) =>
      response.writeHead(307, { location: url }).end(),
    );
    await expect(fetchWith(t, { ...variables, AWS_ENDPOINT_URL_STS: first.url })).rejects.toThrow(
      'refused a redirect',
    );
    expect(calls).toEqual([]);
  });
});

describe('a profile', () => {
  const CONFIG = [
    '[default]',
    'role_arn = inner',
    'source_profile = base',
    '[profile base]',
    'aws_access_key_id = base',
    'aws_secret_access_key = x',
    '[profile loop]',
    'role_arn = any',
    'source_profile = loop',
    '',
  ];
  const fetchBy = (t, url, config, more) =>
    fetchWith(
      t,
      { AWS_ENDPOINT_URL_STS: url, AWS_CONFIG_FILE: fileWith(t, config), ...more },
      { roleARN: 'outer' },
    );

  test.for([
    ['clean', CONFIG.join('\n')],
    ['saved by Notepad', `\uFEFF${CONFIG.join(' \r\n')}`],
  ])('that is %s leads from role to role', async ([, config], t) => {
    const { url, calls } = await fakeSts(t);
    await fetchBy(t, url, config);
    expect(calls).toMatchObject([
      { RoleArn: 'inner', signer: 'base' },
      { RoleArn: 'outer', signer: 'inner' },
    ]);
  });

  test.for(['base', 'role', 'twice', 'own', 'web', 'after-web'])(
    "named %s makes the calls that AWS's own SDK makes",
    async (profile, t) => {
      const role = (name, source) =>
        `[profile ${name}]\nrole_arn = ${name}\nrole_session_name = s\nduration_seconds = 900\nexternal_id = e\nsource_profile = ${source}\n`;
      const keys = 'aws_access_key_id = base\naws_secret_access_key = x\n';
      const web = `[profile web]\nrole_arn = web\nrole_session_name = s\nweb_identity_token_file = ${fileWith(t, 'jwt')}\n`;
      const file = fileWith(
        t,
        [
          `[profile base]\n${keys}`,
          role('role', 'base'),
          role('twice', 'role'),
          role('own', 'own') + keys,
          web,
          role('after-web', 'web'),
        ].join(''),
      );
      const [ours, theirs] = [await fakeSts(t), await fakeSts(t)];
      const variables = {
        AWS_ENDPOINT_URL_STS: ours.url,
        AWS_CONFIG_FILE: file,
        AWS_PROFILE: profile,
      };
      const { accessKeyId } = await fetchWith(t, variables, { useSDKCreds: true });
      const clientConfig = { endpoint: theirs.url, region: 'us-east-1', defaultsMode: 'standard' };
      const hooks = {
        roleAssumer: getDefaultRoleAssumer(clientConfig),
        roleAssumerWithWebIdentity: getDefaultRoleAssumerWithWebIdentity(clientConfig),
      };
      const options = { profile, filepath: '/dev/null', configFilepath: file, ...hooks };
      expect(await fromIni(options)()).toMatchObject({ accessKeyId });
      expect(ours.calls).toEqual(theirs.calls);
    },
  );

  test.for([
    ['loop', 'is its own source'],
    ['absent', 'there is no profile "absent"'],
  ])('named %s is refused', async ([AWS_PROFILE, message], t) => {
    const { url } = await fakeSts(t);
    await expect(fetchBy(t, url, CONFIG.join('\n'), { AWS_PROFILE })).rejects.toThrow(message);
  });
});

test('the agent of EKS Pod Identity may take 1.5 s', async (t) => {
  const { url } = await serve(t, ({ headers }, response) =>
    setTimeout(() => response.end(headers.authorization === 'jwt' ? GRANT : ''), 1500),
  );
  const variables = {
    AWS_CONTAINER_CREDENTIALS_FULL_URI: url,
    AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: fileWith(t, 'jwt'),
  };
  expect(await fetchWith(t, variables)).toMatchObject({ accessKeyId: 'granted' });
});

test("the node's role is used where a hop limit swallows the token", async (t) => {
  const { url } = await serve(t, ({ method, url: path }, response) => {
    if (method === 'GET') response.end(path.endsWith('/') ? 'role\n' : GRANT);
  });
  const variables = { AWS_EC2_METADATA_SERVICE_ENDPOINT: url, AWS_EC2_METADATA_DISABLED: '' };
  expect(await fetchWith(t, variables)).toMatchObject({ accessKeyId: 'granted' });
});

test('a second ExpiredToken after a renewal is retried', async () => {
  let issued = 0;
  const used = await new Renewable(() => ({ value: ++issued })).use(async (keys) => {
    if (keys <= 3) throw new StoreError(400, 'ExpiredToken', 'expired');
    return keys;
  });
  expect(used).toBe(4);
});
