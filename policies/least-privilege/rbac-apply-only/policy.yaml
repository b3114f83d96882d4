# A pipeline that applies manifests needs to read, create and patch. With more, a leaked token could
# delete what runs or read its Secrets.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: rbac-apply-only
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [roles, clusterroles]
    objectSelector:
      matchLabels: {celgate.dev/rbac-profile: apply-only}
  # The selector also matches a role that is leaving the profile.
  matchConditions:
    - name: keeps-the-profile
      expression: object.metadata.?labels[?'celgate.dev/rbac-profile'].orValue('') == 'apply-only'
  params:
    verbs: [get, list, create, patch]
  variables:
    # A role without rules has null here.
    - name: rules
      expression: "has(object.rules) && object.rules != null ? object.rules : []"
    - name: coreResources
      expression: >-
        variables.rules.filter(rule, sets.intersects(rule.?apiGroups.orValue([]), ['', '*']))
          .map(rule, rule.?resources.orValue([])).flatten()
  validations:
    - expression: variables.rules.all(rule, rule.?verbs.orValue([]).all(verb, verb in params.verbs))
      messageExpression: "'the apply-only profile allows ' + params.verbs.join(', ') + '; remove the other verbs'"

    - expression: variables.coreResources.all(name, !(name in ['secrets', '*']))
      message: the apply-only profile allows no access to Secrets; remove them from resources
