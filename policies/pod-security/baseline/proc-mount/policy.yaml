# The runtime hides the parts of /proc that show the kernel's memory or change its settings. An
# unmasked /proc brings them back.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: proc-mount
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
  validations:
    - expression: >-
        variables.containers.all(c, c.?securityContext.?procMount.orValue('Default') == 'Default')
      message: /proc must stay masked; remove securityContext.procMount
