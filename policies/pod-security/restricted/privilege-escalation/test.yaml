apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: false is allowed
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {allowPrivilegeEscalation: false}
    expect: pass

  - name: true is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {allowPrivilegeEscalation: false}
          - name: proxy
            securityContext: {allowPrivilegeEscalation: true}
        initContainers:
          - name: setup
            securityContext: {allowPrivilegeEscalation: true}
        ephemeralContainers:
          - name: debug
            securityContext: {allowPrivilegeEscalation: true}
    expect: fail
    fields:
      - spec.containers[1].securityContext.allowPrivilegeEscalation
      - spec.initContainers[0].securityContext.allowPrivilegeEscalation
      - spec.ephemeralContainers[0].securityContext.allowPrivilegeEscalation

  - name: leaving it out is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
          - name: proxy
            securityContext: {runAsUser: 1000}
    expect: fail
    fields:
      - spec.containers[0].securityContext.allowPrivilegeEscalation
      - spec.containers[1].securityContext.allowPrivilegeEscalation

  - name: Windows Pods are exempt
    object:
      apiVersion: v1
      kind: Pod
      spec:
        os: {name: windows}
        containers: [{name: app}]
    expect: skip
