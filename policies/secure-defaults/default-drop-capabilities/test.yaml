apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: each container drops all
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
        initContainers: [{name: setup}]
    expect: pass
    mutated:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app, securityContext: {capabilities: {drop: [ALL]}}}]
        initContainers: [{name: setup, securityContext: {capabilities: {drop: [ALL]}}}]

  - name: what a container adds and drops stays
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {capabilities: {add: [NET_BIND_SERVICE], drop: [NET_RAW]}}
    expect: pass
    mutated:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            securityContext: {capabilities: {add: [NET_BIND_SERVICE], drop: [NET_RAW, ALL]}}

  - name: a debug container gets it, and a running one does not
    operation: UPDATE
    subresource: ephemeralcontainers
    oldObject:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
        ephemeralContainers: [{name: debug}]
    expect: pass
    mutated:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
        ephemeralContainers: [{name: debug, securityContext: {capabilities: {drop: [ALL]}}}]

  - name: a Windows Pod is left alone
    object:
      apiVersion: v1
      kind: Pod
      spec:
        os: {name: windows}
        containers: [{name: app}]
    expect: skip
