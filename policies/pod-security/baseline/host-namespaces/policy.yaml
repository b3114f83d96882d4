# A Pod in the node's network, process or IPC namespace can watch and disturb everything else on the
# node, and network policies do not hold it.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: host-namespaces
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  matchConditions:
    - name: new-or-changed
      expression: oldObject == null || object.spec != oldObject.spec
  validations:
    - expression: '!object.spec.?hostNetwork.orValue(false)'
      message: Pods must not share the node's network; remove hostNetwork
    - expression: '!object.spec.?hostPID.orValue(false)'
      message: Pods must not see the node's processes; remove hostPID
    - expression: '!object.spec.?hostIPC.orValue(false)'
      message: Pods must not share the node's IPC namespace; remove hostIPC
