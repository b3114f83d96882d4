apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: the container types and any level are allowed
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {seLinuxOptions: {type: container_t, level: 's0:c1,c2'}}
        containers:
          - name: app
          - name: proxy
            securityContext: {seLinuxOptions: {type: container_engine_t}}
    expect: pass

  - name: another type is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {seLinuxOptions: {type: spc_t}}
        containers:
          - name: app
          - name: proxy
            securityContext: {seLinuxOptions: {type: spc_t}}
        initContainers:
          - name: setup
            securityContext: {seLinuxOptions: {type: spc_t}}
        ephemeralContainers:
          - name: debug
            securityContext: {seLinuxOptions: {type: spc_t}}
    expect: fail
    message: one of container_t, container_init_t
    fields:
      - spec.securityContext.seLinuxOptions.type
      - spec.containers[1].securityContext.seLinuxOptions.type
      - spec.initContainers[0].securityContext.seLinuxOptions.type
      - spec.ephemeralContainers[0].securityContext.seLinuxOptions.type

  - name: any user or role is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {seLinuxOptions: {user: system_u}}
        containers:
          - name: app
            securityContext: {seLinuxOptions: {role: sysadm_r}}
    expect: fail
    fields:
      - spec.securityContext.seLinuxOptions.user
      - spec.containers[0].securityContext.seLinuxOptions.role
