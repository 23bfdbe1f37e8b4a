// Puts the built program where process tests use it: alone in a folder, and laid out as in the image.
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, linkSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildCodecs } from '../../scripts/build/codecs.ts';
import { OWN_ARCH } from '../../scripts/build/tools.ts';

export default function install(project) {
  const folder = mkdtempSync(join(tmpdir(), 'argoexec-install-'));
  chmodSync(folder, 0o755);
  for (const name of ['alone', 'bin', 'libexec']) mkdirSync(join(folder, name));
  const alone = join(folder, 'alone/argoexec');
  copyFileSync(`dist/linux-${process.arch}/argoexec`, alone);

  execFileSync(alone, ['init', '--root', join(folder, 'seed')], { env: { ARGO_TEMPLATE: '{}' } });
  copyFileSync(join(folder, 'seed/var/run/argo/argoexec'), join(folder, 'bin/argoexec'));
  linkSync(alone, join(folder, 'libexec/argoexec'));
  copyFileSync(buildCodecs(OWN_ARCH), join(folder, 'libexec/codecs.node'));

  const [key, cert] = [join(folder, 'key.pem'), join(folder, 'cert.pem')];
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test';
  const names = ['-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost'];
  execFileSync('openssl', [...request.split(' '), ...names, '-keyout', key, '-out', cert], {
    stdio: 'ignore',
  });

  project.provide('install', { alone, installed: join(folder, 'bin/argoexec'), key, cert });
  return () => rmSync(folder, { recursive: true, force: true });
}
