# Kyverno's format. A rule for Pods also covers Deployments, Jobs and the like.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: memory-limits
spec:
  validationActions: [Warn]
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  validations:
    - expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([]))
          .all(c, c.?resources.?limits.?memory.hasValue())
      message: give every container a memory limit
