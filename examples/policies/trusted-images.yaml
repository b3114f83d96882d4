# celgate's format: Kyverno's, with settings that `--set` can change.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: trusted-images
spec:
  params:
    registries: [registry.example.com]
  existingViolations: Allow
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  variables:
    - name: containers
      expression: >-
        object.spec.containers
        + object.spec.?initContainers.orValue([])
        + object.spec.?ephemeralContainers.orValue([])
  validations:
    - expression: variables.containers.all(c, image(c.image).registry() in params.registries)
      messageExpression: "'take images from ' + params.registries.join(' or ')"
