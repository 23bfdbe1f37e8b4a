import { hash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { requireProgram, run } from './tools.ts';

const OCI = 'application/vnd.oci.image';
const LIMIT_MS = 20 * 60_000;

/**
 * Turns a Docker archive into an OCI layout in `scratch`, and gives its path. A push keeps its
 * well compressed layers as they are, and would by itself make them a tenth larger.
 */
export function packImage(archive: string, scratch: string): string {
  requireProgram('libdeflate-gzip', 'libdeflate-tools');
  const layout = mkdtempSync(join(scratch, 'layout-'));
  const [parts, blobs] = [join(scratch, 'parts'), join(layout, 'blobs/sha256')];
  for (const folder of [parts, blobs]) mkdirSync(folder, { recursive: true });
  run('tar', ['-xf', archive, '-C', parts]);
  const read = (name: string): Buffer => readFileSync(join(parts, name));
  const add = (kind: string, bytes: Buffer): object => {
    const sum = hash('sha256', bytes);
    writeFileSync(join(blobs, sum), bytes);
    return {
      mediaType: `${OCI}.${kind}`,
      digest: `sha256:${sum}`,
      size: bytes.length,
    };
  };

  const [{ Config, Layers }] = JSON.parse(read('manifest.json').toString());
  const layers = Layers.map((name: string) => {
    // Its name is its hash, and the images of one processor share it.
    if (!existsSync(join(parts, `${name}.gz`)))
      run('libdeflate-gzip', ['-10', name], { cwd: parts, timeout: LIMIT_MS });
    return add('layer.v1.tar+gzip', read(`${name}.gz`));
  });
  const manifest = {
    schemaVersion: 2,
    mediaType: `${OCI}.manifest.v1+json`,
    config: add('config.v1+json', read(Config)),
    layers,
  };
  const manifests = [add('manifest.v1+json', Buffer.from(JSON.stringify(manifest)))];
  writeFileSync(join(layout, 'index.json'), JSON.stringify({ schemaVersion: 2, manifests }));
  writeFileSync(join(layout, 'oci-layout'), '{"imageLayoutVersion":"1.0.0"}');
  return layout;
}
