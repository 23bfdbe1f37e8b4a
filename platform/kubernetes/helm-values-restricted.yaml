# With helm-values.yaml, makes steps meet the "restricted" Pod Security Standard. See docs/install.md.
controller:
  workflowDefaults:
    spec:
      securityContext:
        runAsNonRoot: true
        # Any UID will do. On OpenShift, which assigns one, remove this line.
        runAsUser: 8737
        seccompProfile: { type: RuntimeDefault }
executor:
  securityContext:
    allowPrivilegeEscalation: false
    capabilities: { drop: [ALL] }
mainContainer:
  securityContext:
    allowPrivilegeEscalation: false
    capabilities: { drop: [ALL] }
