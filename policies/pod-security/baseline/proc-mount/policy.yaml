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
    - name: not-in-a-user-namespace
      expression: >-
        params.kubernetesMinor < 35 || params.pack != 'pod-security/baseline' || object.spec.?hostUsers.orValue(true)
  params:
    # The version of the standard: 34 for Kubernetes 1.34.
    kubernetesMinor: 34
    # Only baseline spares a Pod in a user namespace.
    pack: ''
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
