# The operator makes Pods with its own rights, so whoever writes a template could have a signing key
# or a TLS key mounted and read it. Those Secrets are known by the shape of their names, which also
# covers the ones that a rotation has yet to make.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: reserved-secret-references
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
  params:
    reserved:
      - -auth-signing$
      - -auth-signing-
      - -g[0-9]+-engine-tls$
  variables:
    - name: spec
      expression: object.?spec.orValue({})
    - name: references
      expression: >-
        variables.spec.descendants('secretKeyRef')
        + variables.spec.descendants('secretRef')
        + variables.spec.descendants('nodePublishSecretRef')
        + variables.spec.descendants('projected').descendants('secret')
        + variables.spec.descendants('imagePullSecrets').flatten()
        + variables.spec.descendants('credentialsSecretRef')
        + variables.spec.descendants('clientCASecretRef')
        + variables.spec.descendants('crlSecretRef')
        + variables.spec.descendants('password')
    - name: names
      expression: >-
        variables.references.filter(r, type(r) == map).map(r, r.?name.orValue(''))
        + variables.spec.descendants('secretName').filter(name, type(name) == string)
    - name: reserved
      expression: >-
        variables.names.filter(name,
          type(name) == string && params.reserved.exists(pattern, name.matches(pattern)))
  validations:
    - expression: variables.reserved.size() == 0
      reason: Forbidden
      message: this Secret is reserved for the operator; refer to one of your own
      messageExpression: >-
        'refer to a Secret of your own in place of ' + variables.reserved.distinct().join(', ')
        + ', which the operator reserves'
