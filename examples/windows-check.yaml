# argo submit --watch examples/windows-check.yaml -p image=mcr.microsoft.com/windows/nanoserver:ltsc2022
#
# Checks the executor on a Windows pool, in about a minute once the images are pulled. It needs a
# default artifact repository. The step `deadline` fails on purpose, and the workflow must succeed.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: windows-check-
spec:
  entrypoint: check
  archiveLogs: true
  arguments:
    parameters:
      - name: image
        value: mcr.microsoft.com/windows/nanoserver:ltsc2022
  nodeSelector:
    kubernetes.io/os: windows
  volumes:
    - name: data
      emptyDir: {}
  templates:
    - name: check
      steps:
        - - name: save
            template: save
          - name: deadline
            template: deadline
            continueOn: { failed: true, error: true }
        - - name: compare
            template: compare
            arguments:
              parameters:
                - { name: result, value: '{{steps.save.outputs.result}}' }
              artifacts:
                - { name: mounted, from: '{{steps.save.outputs.artifacts.mounted}}' }
                - { name: own, from: '{{steps.save.outputs.artifacts.own}}' }
                - { name: log, from: '{{steps.save.outputs.artifacts.main-logs}}' }
                - { name: early, from: '{{steps.deadline.outputs.artifacts.early}}' }

    # As ContainerUser, on a volume and off it. The pod ends only if its sidecar is stopped.
    - name: save
      script:
        image: '{{workflow.parameters.image}}'
        securityContext:
          windowsOptions: { runAsUserName: ContainerUser }
        volumeMounts:
          - { name: data, mountPath: /data }
        command: [cmd]
        source: |
          @echo off
          mkdir C:\data\out C:\Users\Public\out
          echo mounted>C:\data\out\file
          echo own>C:\Users\Public\out\file
          echo hello
      sidecars:
        - name: endless
          image: '{{workflow.parameters.image}}'
          command: [ping, -n, '3600', 127.0.0.1]
      outputs:
        artifacts:
          - { name: mounted, path: /data/out }
          - { name: own, path: /Users/Public/out }
          # The controller lets a step name only what is declared. The archived log takes this one's place.
          - { name: main-logs, path: /absent, optional: true }

    # What it wrote before its deadline must be saved.
    - name: deadline
      activeDeadlineSeconds: 40
      script:
        image: '{{workflow.parameters.image}}'
        command: [cmd]
        source: |
          @echo off
          mkdir C:\Users\Public\early
          echo early>C:\Users\Public\early\file
          ping -n 3600 127.0.0.1 >nul
      outputs:
        artifacts:
          - { name: early, path: /Users/Public/early }

    - name: compare
      inputs:
        parameters:
          - name: result
        artifacts:
          - { name: mounted, path: /data/mounted }
          - { name: log, path: /data/log }
          - { name: own, path: /in/own }
          - { name: early, path: /in/early }
      script:
        image: '{{workflow.parameters.image}}'
        volumeMounts:
          - { name: data, mountPath: /data }
        command: [cmd]
        source: |
          @echo off
          set /p MOUNTED=<C:\data\mounted\file
          set /p LOG=<C:\data\log
          set /p OWN=<C:\in\own\file
          set /p EARLY=<C:\in\early\file
          set FOUND=%MOUNTED% %OWN% %EARLY% %LOG% {{inputs.parameters.result}}
          echo %FOUND%
          if not "%FOUND%"=="mounted own early hello hello" exit /b 1
