# Runtimes grant a dozen capabilities that few programs need, and each is of use to an intruder.
# Only the one for listening on ports below 1024 may be added back. Windows has no capabilities.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: drop-capabilities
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
  params:
    allowed: [NET_BIND_SERVICE]
  variables:
    - name: containers
      expression: >-
        object.spec.containers
        + object.spec.?initContainers.orValue([])
        + object.spec.?ephemeralContainers.orValue([])
  validations:
    - expression: >-
        variables.containers.all(c, 'ALL' in c.?securityContext.?capabilities.?drop.orValue([]))
      message: containers must list ALL in securityContext.capabilities.drop
    - expression: >-
        variables.containers.all(c,
          c.?securityContext.?capabilities.?add.orValue([]).all(name, name in params.allowed))
      message: containers must not add this capability back; remove it from capabilities.add
