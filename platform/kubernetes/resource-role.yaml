# For resource templates, beside executor-role.yaml. Bind the ones that you use. See docs/resources.md.
#
# For a step that runs a Job. For another kind, change the group and the resource.
# `watch` is optional. resource-reattach needs `list`, and resource-on-stop needs `delete`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: argoexec-resource-jobs
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, watch, list, delete]
---
# For argoexec-ts/resource-logs. It lets a step read the log of every pod of the namespace.
# Add `get` on each kind between the object and its pods, such as a Deployment's replicasets.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: argoexec-resource-logs
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [pods/log]
    verbs: [get]
  # Optional. Only events tell of a volume that can't be mounted, or of a quota.
  - apiGroups: ['']
    resources: [events]
    verbs: [list, watch]
---
# For argoexec-ts/resource-on-stop, to tell an eviction from a deadline or an early stop.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: argoexec-resource-on-stop
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [get]
