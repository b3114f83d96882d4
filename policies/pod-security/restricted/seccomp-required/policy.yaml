# On most nodes, a container that asks for no seccomp profile gets none, and can make every system
# call. Windows has no seccomp. The baseline rule `seccomp` checks which profile is asked for.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: seccomp-required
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
    - name: not-windows
      expression: object.spec.?os.?name.orValue('') != 'windows'
  variables:
    - name: containers
      expression: >-
        object.spec.containers
        + object.spec.?initContainers.orValue([])
        + object.spec.?ephemeralContainers.orValue([])
  validations:
    - expression: >-
        has(object.spec.?securityContext.seccompProfile)
        || variables.containers.all(c, has(c.?securityContext.seccompProfile))
      message: set securityContext.seccompProfile.type to RuntimeDefault, for the Pod or for each container
