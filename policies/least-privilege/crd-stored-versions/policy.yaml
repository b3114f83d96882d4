# Objects may still be stored in any version in status.storedVersions. An update that drops one or
# stops serving it, as the rollback of a chart can, strands those objects or their clients.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: crd-stored-versions
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [customresourcedefinitions]
  variables:
    - name: stored
      expression: >-
        [oldObject.?status.?storedVersions.orValue([])].flatten().filter(name, type(name) == string)
    # A version that was already switched off may stay so.
    - name: lost
      expression: >-
        variables.stored.filter(name, !object.spec.versions.exists(v, v.name == name
          && (v.served || oldObject.spec.versions.exists(old, old.name == name && !old.served))))
  validations:
    - expression: variables.lost.size() == 0
      messageExpression: >-
        'objects may still be stored as ' + variables.lost.join(', ')
        + '; keep serving it until they are migrated and it has left status.storedVersions'
