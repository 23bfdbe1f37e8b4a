# All that `argoexec doctor` reads. Bind it with a ClusterRoleBinding. See docs/doctor.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: argoexec-doctor
rules:
  # Leave `secrets` out if you prefer. The repository's Secrets are then reported as unknown.
  - apiGroups: ['']
    resources: [namespaces, configmaps, serviceaccounts, secrets]
    verbs: [get]
  - apiGroups: ['']
    resources: [nodes]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, clusterrolebindings]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [workflows, workflowtemplates, cronworkflows]
    verbs: [list]
