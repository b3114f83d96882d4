# Volumes such as nfs and iscsi let a Pod mount any storage that the node can reach. Behind a
# PersistentVolumeClaim or a CSI driver, the cluster's administrator decides what it gets.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: volume-types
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
  params:
    allowed:
      - configMap
      - csi
      - downwardAPI
      - emptyDir
      - ephemeral
      - image
      - persistentVolumeClaim
      - projected
      - secret
  validations:
    - expression: >-
        object.spec.?volumes.orValue([]).all(volume,
          volume.all(field, field == 'name' || field in params.allowed))
      messageExpression: >-
        'Pods must not use this type of volume; use one of ' + params.allowed.join(', ')
