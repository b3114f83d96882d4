apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: the runtime's defaults may be added
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
          - name: proxy
            securityContext: {capabilities: {add: [CHOWN, SETUID], drop: [ALL]}}
    expect: pass

  - name: any other is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {capabilities: {add: [KILL]}}
          - name: proxy
            securityContext: {capabilities: {add: [CHOWN, NET_RAW]}}
        initContainers:
          - name: setup
            securityContext: {capabilities: {add: [CHOWN, NET_RAW]}}
        ephemeralContainers:
          - name: debug
            securityContext: {capabilities: {add: [CHOWN, NET_RAW]}}
    expect: fail
    fields:
      - spec.containers[1].securityContext.capabilities.add[1]
      - spec.initContainers[0].securityContext.capabilities.add[1]
      - spec.ephemeralContainers[0].securityContext.capabilities.add[1]

  - name: another spelling is not on the list
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {capabilities: {add: [chown, CAP_CHOWN, ALL]}}
    expect: fail
    fields:
      - spec.containers[0].securityContext.capabilities.add[0]
      - spec.containers[0].securityContext.capabilities.add[1]
      - spec.containers[0].securityContext.capabilities.add[2]

  - name: the list is a parameter
    set: {capabilities.allowed: [NET_RAW]}
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {capabilities: {add: [NET_RAW]}}
    expect: pass
