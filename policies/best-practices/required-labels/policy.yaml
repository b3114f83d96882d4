# Dashboards, cost reports and whoever is on call find a workload by its labels.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: required-labels
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments, statefulsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs]
  existingViolations: Allow
  params:
    labels: [app.kubernetes.io/name]
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
  validations:
    - expression: params.labels.all(key, variables.labels[?key].orValue('') != '')
      messageExpression: >-
        'add the label ' + params.labels.filter(key, variables.labels[?key].orValue('') == '').join(' and ')
