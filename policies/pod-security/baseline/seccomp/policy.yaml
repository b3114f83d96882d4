# A seccomp profile blocks the system calls that most container escapes need. A Pod need not ask for
# one, but may not switch off the node's default.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: seccomp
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
  variables:
    - name: containers
      expression: >-
        object.spec.containers
        + object.spec.?initContainers.orValue([])
        + object.spec.?ephemeralContainers.orValue([])
    - name: securityContexts
      expression: >-
        [object.spec.?securityContext.orValue({})]
        + variables.containers.map(c, c.?securityContext.orValue({}))
  validations:
    - expression: >-
        variables.securityContexts.all(context,
          !has(context.seccompProfile)
          || context.seccompProfile.?type.orValue('') in ['RuntimeDefault', 'Localhost'])
      message: seccomp must stay on; set seccompProfile.type to RuntimeDefault or Localhost
