# RBAC says who may read a Secret, not which Secret a workload may name. Where tenants share a
# namespace, one could have another's Secret mounted and print it. Steps nest to any depth, so
# references are found by their key rather than their path.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: tenant-secret-references
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [testworkflows.testkube.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE]
        resources: [testworkflows, testworkflowtemplates]
  matchConditions:
    - name: a-tenant-asks
      expression: request.userInfo.?username.orValue('').matches(params.caller)
  params:
    # The pattern's only group is the tenant's name.
    caller: ^system:serviceaccount:(?:app|infra)-([^:]+)-cicd:pipeline-runner$
    secretSuffix: -app-secrets
  variables:
    - name: own
      expression: >-
        regex.extract(request.userInfo.?username.orValue(''), params.caller).value()
        + params.secretSuffix
    - name: spec
      expression: object.?spec.orValue({})
    - name: projected
      expression: variables.spec.descendants('projected')
    - name: envSecrets
      expression: variables.spec.descendants('envSecrets')
    - name: references
      expression: >-
        variables.spec.descendants('secretKeyRef')
        + variables.spec.descendants('secretRef')
        + variables.spec.descendants('nodePublishSecretRef')
        + variables.spec.descendants('imagePullSecrets').flatten()
        + variables.projected.descendants('secret')
        + variables.envSecrets.descendants('reference')
    - name: names
      expression: >-
        variables.references.map(r, type(r) == map ? r.?name.orValue('') : r)
        + variables.spec.descendants('secretName').filter(name, type(name) == string)
    - name: foreign
      expression: variables.names.filter(name, name != null && name != '' && name != variables.own)
    # The spec as JSON with no escapes, so that each " starts or ends a string.
    - name: text
      expression: >-
        regex.replace(json.marshal(variables.spec), r'\\(u....|[^"])', ' ').replace(r'\"', "'")
    - name: keys
      expression: >-
        '^"(secretKeyRef|secretRef|nodePublishSecretRef|secretName|imagePullSecrets|envSecrets'
        + '|projected|jobTemplate|cronJobTemplate|scraperTemplate)":$'
  validations:
    - expression: variables.foreign.size() == 0
      reason: Forbidden
      message: a tenant may refer only to its own Secret; remove the references to others
      messageExpression: >-
        'this tenant may refer only to the Secret ' + variables.own + '; use it in place of '
        + variables.foreign.distinct().join(', ')

    # These hold a whole Job as text, in which no reference can be found.
    - expression: >-
        (variables.spec.descendants('jobTemplate')
          + variables.spec.descendants('cronJobTemplate')
          + variables.spec.descendants('scraperTemplate')
        ).all(text, type(text) != string || text == '')
      reason: Forbidden
      message: a Job template given as text could name any Secret; remove it

    # Testkube's expressions, in {{ }} or bare in a condition, can read a Secret too.
    - expression: >-
        !variables.text.replace("secret('" + variables.own + "',", ' ')
          .matches(r'(\{\{|"(condition|until)":")[^"]*\bsecret *\(')
      reason: Forbidden
      messageExpression: >-
        'an expression may read only the Secret ' + variables.own
        + '; write secret("' + variables.own + '", KEY), or use a secretKeyRef'

    # Beyond the schema nothing prunes SecretKeyRef, and Go's JSON decoder would accept it.
    - expression: >-
        variables.text.findAll(r'(?i)"(\w*secret\w+|\w+template|projected)":')
          .all(key, key.matches(variables.keys) || !key.matches('(?i)' + variables.keys))
        && json.marshal(variables.references + variables.projected + variables.envSecrets)
          .findAll('(?i)"(name|secret|reference)":').all(key, key.matches('^"[a-z]+":$'))
      reason: Forbidden
      message: a key in a reference to a Secret has the wrong case; spell it as Kubernetes does
