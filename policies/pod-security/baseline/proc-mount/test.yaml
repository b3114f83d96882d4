apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: procMount may be Default or left out
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
          - name: proxy
            securityContext: {procMount: Default}
    expect: pass

  - name: Unmasked is refused, in a user namespace too
    object:
      apiVersion: v1
      kind: Pod
      spec:
        hostUsers: false
        containers:
          - name: app
          - name: proxy
            securityContext: {procMount: Unmasked}
        initContainers:
          - name: setup
            securityContext: {procMount: Unmasked}
        ephemeralContainers:
          - name: debug
            securityContext: {procMount: Unmasked}
    expect: fail
    fields:
      - spec.containers[1].securityContext.procMount
      - spec.initContainers[0].securityContext.procMount
      - spec.ephemeralContainers[0].securityContext.procMount
