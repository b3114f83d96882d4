apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: hostProcess may be false
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {windowsOptions: {hostProcess: false}}
        containers: [{name: app}]
    expect: pass

  - name: the Pod and every kind of container are checked
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {windowsOptions: {hostProcess: true}}
        containers:
          - name: app
          - name: proxy
            securityContext: {windowsOptions: {hostProcess: true}}
        initContainers:
          - name: setup
            securityContext: {windowsOptions: {hostProcess: true}}
        ephemeralContainers:
          - name: debug
            securityContext: {windowsOptions: {hostProcess: true}}
    expect: fail
    fields:
      - spec.securityContext.windowsOptions.hostProcess
      - spec.containers[1].securityContext.windowsOptions.hostProcess
      - spec.initContainers[0].securityContext.windowsOptions.hostProcess
      - spec.ephemeralContainers[0].securityContext.windowsOptions.hostProcess
