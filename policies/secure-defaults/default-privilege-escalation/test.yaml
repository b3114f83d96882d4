apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: each container gets it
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
        containers: [{name: app, securityContext: {allowPrivilegeEscalation: false}}]
        initContainers: [{name: setup, securityContext: {allowPrivilegeEscalation: false}}]

  - name: a container that says true, or implies it, is left alone
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - {name: a, securityContext: {allowPrivilegeEscalation: true}}
          - {name: b, securityContext: {privileged: true}}
          - {name: c, securityContext: {capabilities: {add: [CAP_SYS_ADMIN]}}}
    expect: pass
    mutated:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - {name: a, securityContext: {allowPrivilegeEscalation: true}}
          - {name: b, securityContext: {privileged: true}}
          - {name: c, securityContext: {capabilities: {add: [CAP_SYS_ADMIN]}}}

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
        ephemeralContainers: [{name: debug, securityContext: {allowPrivilegeEscalation: false}}]

  - name: a Windows Pod is left alone
    object:
      apiVersion: v1
      kind: Pod
      spec:
        os: {name: windows}
        containers: [{name: app}]
    expect: skip
