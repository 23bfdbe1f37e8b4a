# argoexec run examples/hello.yaml -p who=you
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: hello-
spec:
  entrypoint: greet
  arguments:
    parameters:
      - name: who
        value: world
  templates:
    - name: greet
      inputs:
        parameters:
          - name: who
        # `argoexec run` removes an input afterwards, so this example leaves no file behind.
        artifacts:
          - name: greeting
            path: /tmp/greeting-{{workflow.uid}}
            raw:
              data: 'hello, '
      script:
        image: busybox:1.37
        command: [sh]
        env:
          - name: WHO
            value: '{{inputs.parameters.who}}'
        source: |
          for part in 1 2 3; do
            echo "$part/3" > "$ARGO_PROGRESS_FILE"
            sleep 0.2
          done
          echo "$WHO" >> {{inputs.artifacts.greeting.path}}
          echo $((6 * 7))
      outputs:
        parameters:
          - name: greeting
            valueFrom:
              path: /tmp/greeting-{{workflow.uid}}
