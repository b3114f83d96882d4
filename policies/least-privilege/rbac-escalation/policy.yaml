# Three verbs lead to rights that their holder lacks: escalate writes any role, bind grants any
# role, and impersonate acts as anyone.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: rbac-escalation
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
    onlyByName: [bind, impersonate]
  variables:
    # A role without rules has null here.
    - name: rules
      expression: "has(object.rules) && object.rules != null ? object.rules : []"
  validations:
    - expression: variables.rules.all(rule, rule.?verbs.orValue([]).all(verb, verb != 'escalate'))
      message: escalate lets its holder grant itself anything; remove the verb

    - expression: >-
        variables.rules.filter(rule, rule.?resourceNames.orValue([]).size() == 0)
          .all(rule, rule.?verbs.orValue([]).all(verb, !(verb in params.onlyByName)))
      messageExpression: "'add resourceNames to a rule that grants ' + params.onlyByName.join(' or ')"
