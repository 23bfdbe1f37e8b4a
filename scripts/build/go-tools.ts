import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached, isCached } from './cache.ts';
import { licenceTexts, SEPARATOR } from './licences.ts';
import type { Arch } from './tools.ts';
import { isInstalled, PROJECT, run } from './tools.ts';

const MODULE = join(PROJECT, 'platform/linux/go');
const PACKAGES = { gojq: 'github.com/itchyny/gojq/cmd/gojq', kubectl: './kubectl' };
const RECIPE = [
  import.meta.filename,
  ...['go.mod', 'go.sum', 'kubectl/main.go'].map((name) => join(MODULE, name)),
];
/** Without inlining a program is about a tenth smaller, and these mostly wait. */
const FLAGS = ['-trimpath', '-buildvcs=false', '-gcflags=all=-l'];
const LIMIT_MS = 60 * 60_000;

export type GoTool = keyof typeof PACKAGES;

/**
 * A folder with the tool and its licences, at their paths in the image. We compile the tools,
 * because the builds that others publish keep the Go of their day long after its last fix.
 */
export function buildGoTool(tool: GoTool, arch: Arch, os: 'linux' | 'windows' = 'linux'): string {
  const program = os === 'windows' ? `${tool}.exe` : tool;
  return cached(`${program}-${arch}`, RECIPE, (root) => {
    if (!isInstalled('go')) throw new Error(`the image's ${tool} needs Go: install 1.21 or later`);
    console.error(`Compiling ${program} for ${arch}, once`);
    const env = {
      ...process.env,
      GOTOOLCHAIN: `go${pinned('go')}`,
      GOOS: os,
      GOARCH: arch,
      CGO_ENABLED: '0',
    };
    const go = (...args: string[]): string =>
      run('go', args, { cwd: MODULE, env, timeout: LIMIT_MS }).trim();
    const linking = ['-s', '-w', ...(tool === 'kubectl' ? versionFlags() : [])].join(' ');
    go(
      'build',
      ...FLAGS,
      '-ldflags',
      linking,
      '-o',
      join(root, 'usr/bin', program),
      PACKAGES[tool],
    );

    const format = '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}';
    const modules = new Set(go('list', '-deps', '-f', format, PACKAGES[tool]).split(/\n+/));
    const sections = [`Go ${pinned('go')}\t${go('env', 'GOROOT')}`, ...modules].map((line) => {
      const [title, folder = ''] = line.split('\t');
      return [title, ...licenceTexts(folder)].join('\n\n');
    });
    mkdirSync(join(root, 'usr/share/doc', tool), { recursive: true });
    writeFileSync(join(root, 'usr/share/doc', tool, 'copyright'), sections.join(SEPARATOR));
  });
}

export function isGoToolBuilt(tool: GoTool, arch: Arch): boolean {
  return isCached(`${tool}-${arch}`, RECIPE);
}

/** The libraries of Kubernetes 1.N are numbered 0.N. */
function versionFlags(): string[] {
  const [, minor, patch] = pinned('k8s.io/kubectl').split('.');
  const facts = { gitMajor: 1, gitMinor: minor, gitVersion: `v1.${minor}.${patch}` };
  return ['component-base', 'client-go/pkg'].flatMap((library) =>
    Object.entries(facts).map(([name, value]) => `-X k8s.io/${library}/version.${name}=${value}`),
  );
}

function pinned(name: string): string {
  const lines = readFileSync(join(MODULE, 'go.mod'), 'utf8').split('\n');
  const version = lines
    .map((line) => line.trim().split(' '))
    .find(([first]) => first === name)?.[1];
  if (!version) throw new Error(`go.mod names no version of ${name}`);
  return version;
}
