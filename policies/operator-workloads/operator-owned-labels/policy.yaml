# The operator's Services and controllers select Pods by its labels. A template that sets one could
# draw another workload's traffic.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: operator-owned-labels
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [compute.firebolt.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE]
        resources: [fireboltengines, fireboltengineclasses, fireboltinstances]
  matchConditions:
    - name: not-just-finalizing
      expression: >-
        oldObject == null || !has(oldObject.metadata.deletionTimestamp)
        || object.?spec != oldObject.?spec
  params:
    prefix: firebolt.io/
  variables:
    - name: templates
      expression: object.?spec.orValue({}).descendants('template').filter(t, type(t) == map)
    # A template's metadata has no schema, so nothing prunes Labels, which a decoder may accept.
    - name: labels
      expression: >-
        variables.templates.map(t, t.?metadata.orValue({})).filter(m, type(m) == map)
          .map(m, m.filter(key, key.matches('(?i)^labels$')).map(key, m[key])).flatten()
  validations:
    - expression: >-
        variables.labels.all(labels,
          labels == null || labels.all(key, value, !key.startsWith(params.prefix)))
      messageExpression: >-
        'the operator sets the labels under ' + params.prefix + '; remove them from the template'
