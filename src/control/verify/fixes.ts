/** The likely fix for a pod's message. The first that matches counts. */
const FIXES: [RegExp, string][] = [
  [
    /no controller took/,
    "check that Argo's controller manages this namespace, and pass its --instance-id if it has one",
  ],
  [
    /ErrImage|ImagePull|InvalidImageName/,
    "check the image's name, and that the service account has its pull secret; --step-image names another BusyBox",
  ],
  [
    /not argoexec-ts|executable file not found|"argoexec"/,
    'name an image that was built with npm run image',
  ],
  [
    /exec format error|no match for platform/,
    "build the image for the nodes' system and processor",
  ],
  [
    /PodSecurity|runAsNonRoot/,
    'run argoexec doctor, which gives the securityContext that is needed',
  ],
  [
    /workflowtaskresults/,
    'bind executor-role.yaml to the service account, or name another with --service-account',
  ],
  [/serviceaccount .* not found/, 'name an account of this namespace with --service-account'],
  [/OOMKilled|memory/, 'raise executor.resources.limits.memory in the settings of the controller'],
  [/certificate|x509|TLS/, "give the executor the store's CA, as docs/network.md says"],
  [
    /proxy|no such host|refused|timeout|timed out/i,
    'check HTTPS_PROXY and NO_PROXY in executor.env, and the network policies; see docs/network.md',
  ],
  [
    /\b40[13]\b|denied|credential|signature|forbidden/i,
    "check the store's Secrets or the account's cloud identity, and its rights; see docs/credentials.md",
  ],
  [/NoSuchBucket|ContainerNotFound/, "check the artifact repository's bucket"],
  [/didn't start in time/, 'repeat it, now that the nodes have the images'],
  [/quota|Unschedulable|in time/, 'see whether the pods could be scheduled, and raise --timeout'],
];

export function likelyFix(message: string, check: string): string {
  const [, fix] = FIXES.find(([pattern]) => pattern.test(message)) ?? [];
  return fix ?? `repeat it with --only ${check} --keep, and read the logs of its pods`;
}
