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
        securityContext: {runAsNonRoot: true}

  - name: other settings stay
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {fsGroup: 2000}
        containers: [{name: app}]
    expect: pass
    mutated:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {fsGroup: 2000, runAsNonRoot: true}
        containers: [{name: app}]

  - name: a Pod that says false is left alone
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {runAsNonRoot: false}
        containers: [{name: app}]
    expect: skip

  - name: a Pod that asks for root is left alone
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
        initContainers: [{name: setup, securityContext: {runAsUser: 0}}]
    expect: skip
