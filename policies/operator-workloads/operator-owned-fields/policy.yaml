# The operator starts, probes and numbers the primary container. A template that overrides those
# fields runs something else under the workload's identity, or breaks its rollouts. Sidecars are
# free.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: operator-owned-fields
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [compute.firebolt.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE]
        resources: [fireboltengines, fireboltengineclasses]
  matchConditions:
    - name: not-just-finalizing
      expression: >-
        oldObject == null || !has(oldObject.metadata.deletionTimestamp)
        || object.?spec != oldObject.?spec
  params:
    container: engine
    fields: [command, args, ports, livenessProbe, readinessProbe, startupProbe]
    env: [POD_INDEX, FB_AWS_EC2_METADATA_CLIENT_ENABLED]
  variables:
    - name: pod
      expression: object.?spec.?template.?spec.orValue({})
    # Unlike +, flatten() takes a list that is null.
    - name: containers
      expression: >-
        [
          variables.pod.?containers.orValue([]),
          variables.pod.?initContainers.orValue([]),
          variables.pod.?ephemeralContainers.orValue([])
        ].flatten()
    - name: primary
      expression: variables.containers.filter(c, c.?name.orValue('') == params.container)
  validations:
    - expression: >-
        variables.primary.all(c, params.fields.all(field,
          c[?field].orValue(null) == null || c[field] == []))
      messageExpression: >-
        'the operator sets ' + params.fields.join(', ') + ' of the container ' + params.container
        + '; remove them, or use a sidecar'

    - expression: >-
        variables.primary.all(c,
          [c.?env.orValue([])].flatten().all(e, !(e.?name.orValue('') in params.env)))
      messageExpression: >-
        'the operator sets ' + params.env.join(', ') + '; remove them from the env of the container '
        + params.container
