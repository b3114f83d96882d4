# A hostPath volume opens the node's files to a Pod: the kubelet's credentials, other Pods' Secrets,
# the container runtime's socket.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: host-path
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
    - expression: object.spec.?volumes.orValue([]).all(volume, !has(volume.hostPath))
      message: Pods must not mount the node's files; replace hostPath with emptyDir or persistentVolumeClaim
