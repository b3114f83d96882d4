# A role whose profile is misspelt looks confined, and no rule holds it to anything.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: rbac-profile-name
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [roles, clusterroles]
  validationActions: [Warn]
  params:
    profiles: [controller, read-only, apply-only]
  validations:
    - expression: >-
        object.metadata.?labels[?'celgate.dev/rbac-profile']
          .optMap(profile, profile in params.profiles).orValue(true)
      messageExpression: "'set celgate.dev/rbac-profile to one of ' + params.profiles.join(', ')"
