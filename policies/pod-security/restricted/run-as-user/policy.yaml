# User 0 is root. A Pod that asks for it is better refused at once than left to fail when the
# kubelet starts it.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: run-as-user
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
      expression: params.kubernetesMinor < 35 || object.spec.?hostUsers.orValue(true)
  params:
    # The version of the standard: 34 for Kubernetes 1.34.
    kubernetesMinor: 34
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
        variables.securityContexts.all(context, !has(context.runAsUser) || context.runAsUser != 0)
      message: containers must not run as root; set runAsUser to a number other than 0
