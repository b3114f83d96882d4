apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: it is set for the Pod
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
    expect: pass
    mutated:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
        securityContext: {seccompProfile: {type: RuntimeDefault}}

  - name: the Pod's own profile stays
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {seccompProfile: {type: Unconfined}}
        containers: [{name: app}]
    expect: skip

  - name: a Windows Pod is left alone
    object:
      apiVersion: v1
      kind: Pod
      spec:
        os: {name: windows}
        containers: [{name: app}]
    expect: skip
