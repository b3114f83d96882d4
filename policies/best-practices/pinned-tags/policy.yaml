# An image without a tag, or with one that moves, changes under a running workload, and cannot be
# rolled back.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: pinned-tags
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  params:
    movingTags: [latest]
  existingViolations: Allow
  variables:
    - name: images
      expression: >-
        object.spec.allContainers().map(c, c.image)
        + object.spec.?volumes.orValue([]).filter(v, v.?image.?reference.hasValue()).map(v, v.image.reference)
  validations:
    # image() gives `latest` for a missing tag, and no tag beside a digest.
    - expression: variables.images.all(i, isImage(i) && !(image(i).tag() in params.movingTags + ['latest']))
      message: pin each image to a version or a digest
