apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: no profile is needed
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
    expect: pass

  - name: the default profile and the node's own are allowed
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: app
            securityContext: {seccompProfile: {type: Localhost, localhostProfile: app.json}}
    expect: pass

  - name: Unconfined is refused in the Pod and in every kind of container
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {seccompProfile: {type: Unconfined}}
        containers:
          - name: app
            securityContext: {seccompProfile: {type: RuntimeDefault}}
          - name: proxy
            securityContext: {seccompProfile: {type: Unconfined}}
        initContainers:
          - name: setup
            securityContext: {seccompProfile: {type: Unconfined}}
        ephemeralContainers:
          - name: debug
            securityContext: {seccompProfile: {type: Unconfined}}
    expect: fail
    fields:
      - spec.securityContext.seccompProfile.type
      - spec.containers[1].securityContext.seccompProfile.type
      - spec.initContainers[0].securityContext.seccompProfile.type
      - spec.ephemeralContainers[0].securityContext.seccompProfile.type
