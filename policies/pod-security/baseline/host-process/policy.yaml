# A Windows HostProcess container runs directly on the node, with the rights of one of the node's
# accounts.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: host-process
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
        variables.securityContexts.all(context, !context.?windowsOptions.?hostProcess.orValue(false))
      message: containers must not run as processes of the node; remove windowsOptions.hostProcess
