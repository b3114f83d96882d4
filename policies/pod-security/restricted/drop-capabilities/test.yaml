apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: NET_BIND_SERVICE may be added back
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {capabilities: {drop: [ALL]}}
          - name: proxy
            securityContext: {capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}}
    expect: pass

  - name: every kind of container must drop ALL
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {capabilities: {drop: [ALL]}}
          - name: proxy
        initContainers:
          - name: setup
        ephemeralContainers:
          - name: debug
    expect: fail
    message: must list ALL
    fields:
      - spec.containers[1].securityContext.capabilities.drop
      - spec.initContainers[0].securityContext.capabilities.drop
      - spec.ephemeralContainers[0].securityContext.capabilities.drop

  - name: dropping some is not enough
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {capabilities: {drop: [NET_RAW, all]}}
    expect: fail
    fields:
      - spec.containers[0].securityContext.capabilities.drop

  - name: nothing else may be added back
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {capabilities: {drop: [ALL], add: [NET_BIND_SERVICE, CHOWN]}}
    expect: fail
    fields:
      - spec.containers[0].securityContext.capabilities.add[1]

  - name: Windows Pods are exempt
    object:
      apiVersion: v1
      kind: Pod
      spec:
        os: {name: windows}
        containers: [{name: app}]
    expect: skip
