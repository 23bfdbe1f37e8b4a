// Debian's kernel under qemu, for what this machine's kernel may lack: cgroup v2 and an NFS client.
// The guest has no network. It sees this machine's files, and its changes to them are thrown away.
import { spawnSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { BUILD, isInstalled, isRoot, PROJECT, requirePackages, run } from '../build/tools.ts';
import { runShown } from '../lab.ts';

const PACKAGES = ['busybox-static', 'e2fsprogs', 'kmod', 'nfs-ganesha-vfs', 'qemu-system-x86'];
const MODULES = [
  'virtio_pci',
  'virtio_blk',
  '9pnet_virtio',
  '9p',
  'crc32c_generic',
  'ext4',
  'overlay',
  'fuse',
  'nfsv4',
];
const FOLDER = join(BUILD, 'virtual-machine');
const KERNEL = join(FOLDER, 'kernel');
const MACHINE = '-nodefaults -display none -no-reboot -nic none -m 3G -cpu max';
const WITH_KVM = '-accel kvm -smp 2';
const KVM_BOOT_LIMIT_MS = 20_000;
/** The guest's clock counts its instructions, so that slow emulation trips no time-out in it. */
const EMULATED = '-accel tcg -icount shift=0 -rtc clock=vm';
const DISK_BYTES = 16 * 2 ** 30;

/** Why the machine can't start here. Undefined if it can. */
export function obstacleToVirtualMachine(): string | undefined {
  if (process.arch !== 'x64') return 'the virtual machine is for x86-64';
  return isRoot() && isInstalled('apt-get')
    ? undefined
    : 'the virtual machine needs root on Debian';
}

/** Runs a command in the project's folder, with its output shown, and gives its exit code. */
export function runInVirtualMachine(command: string[]): number {
  requirePackages(PACKAGES);
  if (!existsSync(KERNEL)) fetchKernel();
  const scratch = mkdtempSync(join(FOLDER, 'run-'));
  try {
    const [disk, status] = [join(scratch, 'disk'), join(scratch, 'status')];
    writeFileSync(disk, '');
    truncateSync(disk, DISK_BYTES);
    run('mkfs.ext4', ['-q', '-O', '^has_journal', disk]);
    const [image = ''] = globSync(join(KERNEL, 'boot/vmlinuz-*'));
    const options = [
      MACHINE.split(' '),
      (bootsWithKvm(image) ? WITH_KVM : EMULATED).split(' '),
      ['-kernel', image, '-initrd', packFirstFiles(scratch, command)],
      ['-append', 'console=ttyS0 loglevel=1 panic=-1 mitigations=off'],
      ['-chardev', 'file,id=console,path=/dev/stdout,append=on', '-serial', 'chardev:console'],
      ['-serial', `file:${status}`],
      ['-drive', `file=${disk},format=raw,if=virtio,cache=unsafe`],
      ['-virtfs', 'local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap'],
    ];
    runShown(['qemu-system-x86_64', ...options.flat()]);
    const code = existsSync(status) ? readFileSync(status, 'utf8').trim() : '';
    if (code === '') throw new Error('the virtual machine stopped before the command had ended');
    return Number(code);
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

/** Inside another virtual machine, KVM may be there and never get anywhere. With no root, a kernel ends itself. */
function bootsWithKvm(image: string): boolean {
  const options = [...`${MACHINE} ${WITH_KVM} -append panic=-1`.split(' '), '-kernel', image];
  const limits = { timeout: KVM_BOOT_LIMIT_MS, killSignal: 'SIGKILL' } as const;
  return spawnSync('qemu-system-x86_64', options, limits).status === 0;
}

/** Unpacks the kernel's package, since installing it would change how this machine boots. */
function fetchKernel(): void {
  const draft = `${KERNEL}.draft`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { recursive: true });
  const [name] = /linux-image-\d\S+/.exec(run('apt-cache', ['depends', 'linux-image-amd64'])) ?? [];
  if (!name) throw new Error('apt knows no linux-image-amd64: run apt-get update');
  run('apt-get', ['download', name], { cwd: draft });
  run('dpkg-deb', ['--extract', ...readdirSync(draft), '.'], { cwd: draft });
  run('depmod', ['-b', draft, ...readdirSync(join(draft, 'lib/modules'))]);
  renameSync(draft, KERNEL);
}

/** Makes the initramfs, which `guest-init` runs from. Gives its path. */
function packFirstFiles(scratch: string, command: string[]): string {
  const root = join(scratch, 'root');
  cpSync('/bin/busybox', join(root, 'bin/busybox'));
  cpSync(join(import.meta.dirname, 'guest-init'), join(root, 'init'));
  const [release = ''] = readdirSync(join(KERNEL, 'lib/modules'));
  const plan = run('modprobe', ['-d', KERNEL, '-S', release, '--show-depends', '-a', ...MODULES]);
  // Numbered, so that each is loaded after those that it depends on.
  [...new Set(plan.match(/(?<=^insmod )\S+/gm))].forEach((module, index) =>
    cpSync(module, join(root, 'modules', String(100 + index))),
  );
  const variables = Object.entries(process.env)
    .filter(([name]) => /^(PATH$|HOME$|NO_COLOR$|ARGO|UPSTREAM_|SOAK_)/.test(name))
    .map(([name, value]) => `${name}=${value}`);
  writeFileSync(join(root, 'arguments'), ['-C', PROJECT, ...variables, ...command].join('\0'));
  const archive = join(scratch, 'initramfs');
  const input = readdirSync(root, { recursive: true }).join('\n');
  run('busybox', ['cpio', '-o', '-H', 'newc', '-F', archive], { cwd: root, input });
  return archive;
}
