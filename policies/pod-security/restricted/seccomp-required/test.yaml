apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: the Pod may set it for all
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {seccompProfile: {type: RuntimeDefault}}
        containers: [{name: app}]
    expect: pass

  - name: each container may set it
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {seccompProfile: {type: RuntimeDefault}}
        initContainers:
          - name: setup
            securityContext: {seccompProfile: {type: RuntimeDefault}}
    expect: pass

  - name: leaving it out is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {seccompProfile: {type: RuntimeDefault}}
          - name: proxy
        initContainers:
          - name: setup
        ephemeralContainers:
          - name: debug
    expect: fail
    fields:
      - spec.securityContext.seccompProfile
      - spec.containers[1].securityContext.seccompProfile
      - spec.initContainers[0].securityContext.seccompProfile
      - spec.ephemeralContainers[0].securityContext.seccompProfile

  - name: Windows Pods are exempt
    object:
      apiVersion: v1
      kind: Pod
      spec:
        os: {name: windows}
        containers: [{name: app}]
    expect: skip
