# The namespace `default` belongs to nobody, so it has nobody's quotas, network policies or RBAC.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: no-default-namespace
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods, services]
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [daemonsets, deployments, statefulsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [cronjobs, jobs]
  matchConditions:
    # What is already there can still replace its Pods.
    - name: has-no-owner
      expression: '!has(object.metadata.ownerReferences)'
  autogen:
    podControllers: {controllers: []}
  validations:
    - expression: object.metadata.namespace != 'default'
      message: put it in a namespace of its own
