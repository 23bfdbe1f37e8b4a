# argoexec run --container examples/spot-training.yaml
# Press Ctrl-C, and run it again. Without --container, remove /tmp/ckpt between the runs.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: spot-training-
spec:
  entrypoint: train
  archiveLogs: true
  templates:
    - name: train
      metadata:
        annotations:
          argoexec-ts/ckpt.checkpoint: 5s # For a real job, 5m
          argoexec-ts/ckpt.exclude: '*.tmp'
          argoexec-ts/sync-logs: 5s
      retryStrategy: { limit: '10', retryPolicy: Always }
      script:
        image: busybox:1.37
        command: [sh]
        source: |
          mkdir -p /tmp/ckpt && cd /tmp/ckpt
          epoch=$(cat epoch 2>/dev/null || echo 0)
          echo "starting after epoch $epoch"
          while [ "$epoch" -lt 20 ]; do
            sleep 1
            epoch=$((epoch + 1))
            echo "$epoch" > epoch.tmp && mv epoch.tmp epoch
            echo "epoch $epoch"
          done
      outputs:
        artifacts:
          - { name: ckpt, path: /tmp/ckpt }
