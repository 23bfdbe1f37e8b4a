# A step that runs a Job and sees it through. It needs the Roles of platform/kubernetes/resource-role.yaml.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: job-
spec:
  entrypoint: train
  templates:
    - name: train
      metadata:
        annotations:
          argoexec-ts/resource-logs: 'true'
          argoexec-ts/resource-on-stop: delete
          argoexec-ts/resource-reattach: 'true'
      retryStrategy: { limit: '2', retryPolicy: Always }
      resource:
        action: create
        setOwnerReference: true
        successCondition: status.succeeded > 0
        failureCondition: 'expr: any(status.conditions, .type == "Failed" && .status == "True")'
        manifest: |
          apiVersion: batch/v1
          kind: Job
          metadata: { generateName: train- }
          spec:
            backoffLimit: 0
            template:
              spec:
                restartPolicy: Never
                containers:
                  - { name: train, image: 'busybox:1.37', command: [seq, '3'] }
      outputs:
        parameters:
          - { name: job, valueFrom: { jsonPath: '{.metadata.name}' } }
