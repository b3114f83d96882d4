apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: the Pod may set it for all
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {runAsNonRoot: true}
        containers: [{name: app}]
    expect: pass

  - name: each container may set it
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {runAsNonRoot: true}
        initContainers:
          - name: setup
            securityContext: {runAsNonRoot: true}
    expect: pass

  - name: no container may undo the Pod's setting
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {runAsNonRoot: true}
        containers:
          - name: app
          - name: proxy
            securityContext: {runAsNonRoot: false}
        initContainers:
          - name: setup
            securityContext: {runAsNonRoot: false}
        ephemeralContainers:
          - name: debug
            securityContext: {runAsNonRoot: false}
    expect: fail
    fields:
      - spec.containers[1].securityContext.runAsNonRoot
      - spec.initContainers[0].securityContext.runAsNonRoot
      - spec.ephemeralContainers[0].securityContext.runAsNonRoot

  - name: the Pod may not say false, whatever its containers say
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {runAsNonRoot: false}
        containers:
          - name: app
            securityContext: {runAsNonRoot: true}
    expect: fail
    fields:
      - spec.securityContext.runAsNonRoot

  - name: leaving it out is refused, in a user namespace too
    object:
      apiVersion: v1
      kind: Pod
      spec:
        hostUsers: false
        containers:
          - name: app
            securityContext: {runAsNonRoot: true}
          - name: proxy
    expect: fail
    message: for the Pod or for each container
    fields:
      - spec.securityContext.runAsNonRoot
      - spec.containers[1].securityContext.runAsNonRoot

  - name: Windows Pods are not exempt
    object:
      apiVersion: v1
      kind: Pod
      spec:
        os: {name: windows}
        containers: [{name: app}]
    expect: fail
