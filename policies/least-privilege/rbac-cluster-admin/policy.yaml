# A service account's token lies in every Pod that uses it, so with cluster-admin one broken Pod is
# the whole cluster. An account can also be bound by its user name, or through a group that it is
# in.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: rbac-cluster-admin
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
  params:
    exemptUsers:
      - system:apiserver
      - system:kube-controller-manager
      - system:serviceaccount:kube-system:clusterrole-aggregation-controller
      - system:serviceaccount:kube-system:generic-garbage-collector
    clusterRoles: [cluster-admin]
  variables:
    - name: grantsAdmin
      expression: object.roleRef.kind == 'ClusterRole' && object.roleRef.name in params.clusterRoles
    - name: serviceAccounts
      expression: >-
        object.?subjects.orValue([]).filter(s,
          s.kind == 'ServiceAccount'
          || s.kind == 'User' && s.name.startsWith('system:serviceaccount:')
          || s.kind == 'Group' && s.name.matches('^system:(serviceaccounts(:.*)?|authenticated)$'))
  validations:
    - expression: "!variables.grantsAdmin || variables.serviceAccounts.size() == 0"
      messageExpression: >-
        'a service account must not have ' + object.roleRef.name
        + '; bind it to a role with only the rights that it uses'
