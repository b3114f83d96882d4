# Draining nodes may evict all of a workload's Pods at once, unless a budget forbids it. This only
# warns, since a budget is often applied just after its workload.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: disruption-budget
  annotations:
    lint.celgate.dev/subresource-bypass: an autoscaler would get the warning, and nobody would read it
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, statefulsets]
  matchConditions:
    - name: has-several-replicas
      expression: object.spec.replicas > 1
  validationActions: [Warn]
  failurePolicy: Ignore
  validations:
    - expression: >-
        resource.List('policy/v1', 'poddisruptionbudgets', request.namespace).items.exists(budget,
          has(budget.spec.selector)
          && object.spec.template.metadata.?labels.orValue({}).matchesSelector(budget.spec.selector))
      message: add a PodDisruptionBudget that selects these Pods
