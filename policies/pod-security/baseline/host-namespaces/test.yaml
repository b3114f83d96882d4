apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: each may be false
    object:
      apiVersion: v1
      kind: Pod
      spec:
        hostNetwork: false
        hostPID: false
        hostIPC: false
    expect: pass

  - name: hostNetwork is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        hostNetwork: true
    expect: fail
    message: remove hostNetwork
    fields:
      - spec.hostNetwork

  - name: hostPID is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        hostPID: true
    expect: fail
    message: remove hostPID
    fields:
      - spec.hostPID

  - name: hostIPC is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        hostIPC: true
    expect: fail
    message: remove hostIPC
    fields:
      - spec.hostIPC
