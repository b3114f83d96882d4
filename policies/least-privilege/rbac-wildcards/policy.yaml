# A wildcard grants what nobody has reviewed, including every resource and verb that the cluster
# gains later. The control plane is exempt by who asks, since anyone could copy its labels.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: rbac-wildcards
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [roles, clusterroles]
  matchConditions:
    - name: not-the-control-plane
      expression: "!(request.userInfo.?username.orValue('') in params.exemptUsers)"
  params:
    exemptUsers:
      - system:apiserver
      - system:kube-controller-manager
      - system:serviceaccount:kube-system:clusterrole-aggregation-controller
      - system:serviceaccount:kube-system:generic-garbage-collector
  variables:
    # A role without rules has null here.
    - name: rules
      expression: "has(object.rules) && object.rules != null ? object.rules : []"
    - name: clusterAdminLabels
      expression: "{'kubernetes.io/bootstrapping': 'rbac-defaults'}"
  validations:
    - expression: variables.rules.all(rule, rule.?apiGroups.orValue([]).all(group, group != '*'))
      message: name the API groups in place of *

    - expression: variables.rules.all(rule, rule.?resources.orValue([]).all(name, !name.contains('*')))
      message: name the resources in place of *

    - expression: variables.rules.all(rule, rule.?verbs.orValue([]).all(verb, verb != '*'))
      message: name the verbs in place of *

    # The control plane would copy the wildcards in, and it is exempt.
    - expression: >-
        !object.?aggregationRule.?clusterRoleSelectors.orValue([]).exists(selector,
          selector.?matchLabels.orValue({}).all(key, value,
            variables.clusterAdminLabels[?key] == optional.of(value))
          && selector.?matchExpressions.orValue([]).all(e,
            (e.operator in ['In', 'Exists']) == (e.key in variables.clusterAdminLabels
              && (!has(e.values) || variables.clusterAdminLabels[e.key] in e.values))))
      message: this selector would aggregate cluster-admin; select by a label of your own
