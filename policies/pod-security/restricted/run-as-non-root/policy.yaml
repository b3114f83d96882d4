# Root in a container is root on the node as soon as anything else fails. With runAsNonRoot, the
# kubelet refuses to start an image that would run as root.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: run-as-non-root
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
    - expression: variables.securityContexts.all(context, context.?runAsNonRoot.orValue(true))
      message: containers must not run as root; change runAsNonRoot to true
    - expression: >-
        has(object.spec.?securityContext.runAsNonRoot)
        || variables.containers.all(c, has(c.?securityContext.runAsNonRoot))
      message: set securityContext.runAsNonRoot to true, for the Pod or for each container
