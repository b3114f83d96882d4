# Unless it is told otherwise, Linux lets a process gain rights by running a setuid program, so a
# container that starts without root can still get it. Windows has no such setting.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: privilege-escalation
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
        variables.containers.all(c, !c.?securityContext.?allowPrivilegeEscalation.orValue(true))
      message: containers must set securityContext.allowPrivilegeEscalation to false
