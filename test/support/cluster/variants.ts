// Kinds of cluster that differ in what they do to each pod. `npm run lab` picks one for a whole run.

export const VARIANT = process.env.ARGOEXEC_LAB_VARIANT;

/** The first of a range such as OpenShift gives a project. No image has a user for it. */
export const ARBITRARY_UID = 1_000_650_000;
const ARGO_UID = 8737;
const RESTRICTED = { 'pod-security.kubernetes.io/enforce': 'restricted' };

/** `labels` go on the namespace, and `change` edits the spec of each pod that is made in it. */
export const VARIANTS = {
  gvisor: { change: (spec) => (spec.runtimeClassName = 'gvisor') },
  restricted: { labels: RESTRICTED, change: restrict },
  'arbitrary-uid': {
    labels: RESTRICTED,
    change(spec) {
      restrict(spec);
      for (const { securityContext } of [spec, ...containersOf(spec)]) {
        Object.assign(securityContext, { runAsUser: ARBITRARY_UID, runAsGroup: 0 });
      }
      spec.securityContext.fsGroup = ARBITRARY_UID;
    },
  },
};

export function skipUnder(t, variants, reason) {
  t.skip(variants.includes(VARIANT), reason);
}

function restrict(spec) {
  spec.securityContext = {
    runAsNonRoot: true,
    runAsUser: ARGO_UID,
    seccompProfile: { type: 'RuntimeDefault' },
    ...spec.securityContext,
  };
  for (const container of containersOf(spec)) {
    container.securityContext = {
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      ...container.securityContext,
    };
  }
}

function containersOf(spec) {
  return [...(spec.initContainers ?? []), ...spec.containers];
}
