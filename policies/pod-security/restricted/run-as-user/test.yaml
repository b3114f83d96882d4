apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: runAsUser may be another user or left out
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
          - name: proxy
            securityContext: {runAsUser: 1000}
    expect: pass

  - name: 0 is refused, in a user namespace too
    object:
      apiVersion: v1
      kind: Pod
      spec:
        hostUsers: false
        securityContext: {runAsUser: 0}
        containers:
          - name: app
            securityContext: {runAsUser: 1000}
          - name: proxy
            securityContext: {runAsUser: 0}
        initContainers:
          - name: setup
            securityContext: {runAsUser: 0}
        ephemeralContainers:
          - name: debug
            securityContext: {runAsUser: 0}
    expect: fail
    fields:
      - spec.securityContext.runAsUser
      - spec.containers[1].securityContext.runAsUser
      - spec.initContainers[0].securityContext.runAsUser
      - spec.ephemeralContainers[0].securityContext.runAsUser
