# An instance's gateway and metadata service hold its keys and its database password. The operator
# writes those two containers, so a template may only choose their image and size.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: operator-owned-containers
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [compute.firebolt.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE]
        resources: [fireboltinstances]
  matchConditions:
    - name: not-just-finalizing
      expression: >-
        oldObject == null || !has(oldObject.metadata.deletionTimestamp)
        || object.?spec != oldObject.?spec
  params:
    gatewayContainer: envoy
    metadataContainer: metadata
    allowed: [image, resources]
  variables:
    - name: gateway
      expression: >-
        [
          object.?spec.?gateway.?template.?spec.?containers.orValue([]),
          object.?spec.?gateway.?template.?spec.?initContainers.orValue([]),
          object.?spec.?gateway.?template.?spec.?ephemeralContainers.orValue([])
        ].flatten().filter(c, c.?name.orValue('') == params.gatewayContainer)
    - name: metadata
      expression: >-
        [
          object.?spec.?metadata.?template.?spec.?containers.orValue([]),
          object.?spec.?metadata.?template.?spec.?initContainers.orValue([]),
          object.?spec.?metadata.?template.?spec.?ephemeralContainers.orValue([])
        ].flatten().filter(c, c.?name.orValue('') == params.metadataContainer)
  validations:
    - expression: >-
        (variables.gateway + variables.metadata).all(c,
          c.all(field, value, field == 'name' || field in params.allowed || value == null || value == []))
      messageExpression: >-
        'only ' + params.allowed.join(' and ') + ' may be set on the containers '
        + params.gatewayContainer + ' and ' + params.metadataContainer + '; remove the other fields'
