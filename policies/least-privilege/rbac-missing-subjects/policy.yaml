# The API server accepts a binding to a service account that does not exist. The intended account
# then lacks its rights, and whoever creates the misspelt one gets them.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: rbac-missing-subjects
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [rolebindings, clusterrolebindings]
  matchConditions:
    - name: not-the-control-plane
      expression: "!(request.userInfo.?username.orValue('') in params.exemptUsers)"
  validationActions: [Warn]
  failurePolicy: Ignore
  params:
    exemptUsers:
      - system:apiserver
      - system:kube-controller-manager
      - system:serviceaccount:kube-system:clusterrole-aggregation-controller
      - system:serviceaccount:kube-system:generic-garbage-collector
  variables:
    # In a RoleBinding, a subject's namespace defaults to the binding's.
    - name: home
      expression: request.?namespace.orValue('')
    - name: missing
      expression: >-
        object.?subjects.orValue([]).filter(s, s.kind == 'ServiceAccount' && (
          s.?namespace.orValue(variables.home) == ''
          || resource.Get('v1', 'serviceaccounts', s.?namespace.orValue(variables.home), s.name) == null))
  validations:
    - expression: variables.missing.size() == 0
      messageExpression: >-
        'there is no service account '
        + variables.missing.map(s, s.?namespace.orValue(variables.home) + '/' + s.name).join(', ')
        + '; correct the subject, or create the account'
