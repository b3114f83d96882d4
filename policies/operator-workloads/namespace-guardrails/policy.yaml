# Without a default-deny NetworkPolicy any Pod can reach an engine, and without a ResourceQuota its
# replicas can fill the cluster. This rule does nothing until its parameters are set.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: namespace-guardrails
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [compute.firebolt.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE]
        resources: [fireboltengines, fireboltengineclasses]
  matchConditions:
    - name: something-is-required
      expression: params.defaultDeny.size() > 0 || params.resourceQuota
  validationActions: [Warn]
  failurePolicy: Ignore
  params:
    # The directions that must be denied by default: Ingress, Egress or both.
    defaultDeny: []
    resourceQuota: false
  variables:
    - name: namespaceName
      expression: request.?namespace.orValue('')
    - name: forAllPods
      expression: >-
        resource.List('networking.k8s.io/v1', 'networkpolicies', variables.namespaceName).items
          .map(policy, policy.?spec.orValue({}))
          .filter(spec, spec.?podSelector.?matchLabels.orValue({}).size() == 0
            && spec.?podSelector.?matchExpressions.orValue([]).size() == 0)
  validations:
    - expression: >-
        params.defaultDeny.all(direction, variables.forAllPods.exists(spec,
          direction in spec.?policyTypes.orValue(['Ingress'])
          && spec[?direction.lowerAscii()].orValue([]).size() == 0))
      messageExpression: >-
        'add a NetworkPolicy to the namespace ' + variables.namespaceName
        + ' that selects every Pod and allows no ' + params.defaultDeny.join(' or ')

    - expression: >-
        !params.resourceQuota
        || resource.List('v1', 'resourcequotas', variables.namespaceName).items.size() > 0
      messageExpression: "'add a ResourceQuota to the namespace ' + variables.namespaceName"
