# argoexec run --container examples/cached-build.yaml
# The second run installs nothing. With -p branch=topic it starts from the cache of main.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: cached-build-
spec:
  entrypoint: build
  arguments:
    parameters:
      - { name: branch, value: main }
  templates:
    - name: build
      metadata:
        annotations:
          argoexec-ts/deps.cache: 'caches/web/{{workflow.parameters.branch}}, caches/web/main'
          argoexec-ts/deps.cache-files: /tmp/web/package.json # In a real project, the lock file
      inputs:
        artifacts:
          - name: package
            path: /tmp/web/package.json
            raw: { data: '{ "dependencies": { "typescript": "5.9.3" } }' }
      script:
        image: node:24-slim
        command: [sh]
        source: |
          cd /tmp/web
          echo "the cache is a ${ARGOEXEC_CACHE_DEPS:-miss}"
          test "$ARGOEXEC_CACHE_DEPS" = hit || npm install --no-package-lock
          node_modules/.bin/tsc --version
      outputs:
        artifacts:
          - { name: deps, path: /tmp/web/node_modules, optional: true }
