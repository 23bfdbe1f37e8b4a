/** The pod's fixed places. */
export interface Paths {
  /** The volume that every container mounts. */
  shared: string;
  /** The source of a script template. */
  script: string;
  /** Where executor containers see the volumes of the main container. */
  mainVolumes: string;
  offloadedTemplate: string;
  /** The pod's annotations, where an operator has mounted them through the downward API. */
  annotations: string;
  inputArtifacts: string;
  secrets: string;
  temporary: string;
  terminationLog: string;
  cgroups: string;
}

/** `root` is empty in a pod. Under a scratch folder, all containers share one file system. */
export function podPaths(root: string, container: string): Paths {
  return {
    shared: `${root}/var/run/argo`,
    script: `${root}/argo/staging/script`,
    mainVolumes: `${root}/mainctrfs`,
    offloadedTemplate: `${root}/argo/config/ARGO_TEMPLATE`,
    annotations: `${root}/argo/podmetadata/annotations`,
    inputArtifacts: `${root}/argo/inputs/artifacts`,
    secrets: `${root}/argo/secret`,
    cgroups: `${root}/sys/fs/cgroup`,
    temporary: `${root}/tmp`,
    terminationLog: root === '' ? '/dev/termination-log' : `${root}/${container}.termination-log`,
  };
}

export function containersFolder(paths: Paths): string {
  return `${paths.shared}/ctr`;
}

export function containerFolder(paths: Paths, container: string): string {
  return `${containersFolder(paths)}/${container}`;
}

/** Apart from the containers' folders, so that a write to an output wakes nobody who watches those. */
export function outputsFolder(paths: Paths): string {
  return `${paths.shared}/outputs`;
}

export function isAtOrUnder(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}
