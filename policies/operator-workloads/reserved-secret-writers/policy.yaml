# Whoever makes a reserved Secret before its issuer does, or replaces its data, has planted a key
# that the operator will trust.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: reserved-secret-writers
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [secrets]
  matchConditions:
    - name: new-or-other-data
      expression: oldObject == null || object.?data != oldObject.?data
  params:
    reserved:
      - -auth-signing$
      - -auth-signing-
      - -g[0-9]+-engine-tls$
    writers:
      - system:serviceaccount:cert-manager:cert-manager
  variables:
    # A file may have only a generateName, to which the API server adds five characters.
    - name: name
      expression: object.metadata.?name.orValue(object.metadata.?generateName.orValue('') + 'xxxxx')
  validations:
    - expression: >-
        request.userInfo.?username.orValue('') in params.writers
        || !params.reserved.exists(pattern, variables.name.matches(pattern))
      reason: Forbidden
      message: only the operator's certificate issuer may write a Secret of this name; choose another
