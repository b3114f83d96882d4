# An image from anywhere runs with the workload's identity. This rule does nothing until its
# registries are set.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: allowed-registries
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  matchConditions:
    - name: registries-are-set
      expression: params.registries.size() > 0
  params:
    # Each is a host, with or without a path.
    registries: []
  existingViolations: Allow
  variables:
    - name: images
      expression: >-
        object.spec.allContainers().map(c, c.image)
        + object.spec.?volumes.orValue([]).filter(v, v.?image.?reference.hasValue()).map(v, v.image.reference)
    # Each ends in one slash, and Docker Hub is spelt as image() gives it.
    - name: prefixes
      expression: >-
        params.registries.map(allowed,
          regex.replace((allowed + '/').replace('//', '/'), '^docker[.]io/', 'index.docker.io/'))
  validations:
    - expression: >-
        variables.images.all(i, isImage(i) && variables.prefixes.exists(prefix,
          (image(i).registry() + '/' + image(i).repository() + '/').startsWith(prefix)))
      messageExpression: "'take images from ' + params.registries.join(' or ')"
