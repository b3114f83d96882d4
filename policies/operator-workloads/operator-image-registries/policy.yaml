# Any image in a template runs with the workload's identity and next to its data. This rule does
# nothing until its registries are set.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: operator-image-registries
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [compute.firebolt.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE]
        resources: [fireboltengines, fireboltengineclasses, fireboltinstances]
  matchConditions:
    - name: not-just-finalizing
      expression: >-
        oldObject == null || !has(oldObject.metadata.deletionTimestamp)
        || object.?spec != oldObject.?spec
    - name: registries-are-set
      expression: params.registries.size() > 0
  params:
    # Each is a host, with or without a path.
    registries: []
  variables:
    - name: templates
      expression: object.?spec.orValue({}).descendants('template').filter(t, type(t) == map)
    - name: containers
      expression: >-
        variables.templates.map(t, [
          t.?spec.?containers.orValue([]),
          t.?spec.?initContainers.orValue([]),
          t.?spec.?ephemeralContainers.orValue([])
        ].flatten()).flatten()
    - name: volumes
      expression: variables.templates.map(t, t.?spec.?volumes.orValue([])).flatten()
    - name: images
      expression: >-
        variables.containers.map(c, c.?image.orValue(''))
        + variables.volumes.map(v, v.?image.?reference.orValue(''))
    # Each ends in one slash, and Docker Hub is spelt as image() gives it.
    - name: prefixes
      expression: >-
        params.registries.map(allowed,
          regex.replace((allowed + '/').replace('//', '/'), '^docker[.]io/', 'index.docker.io/'))
  validations:
    - expression: >-
        variables.images.all(i, i == null || i == '' || isImage(i) && variables.prefixes.exists(prefix,
          (image(i).registry() + '/' + image(i).repository() + '/').startsWith(prefix)))
      messageExpression: "'take images from ' + params.registries.join(' or ')"
