# The scheduler places a Pod by its requests, and without a memory limit one leak evicts the node's
# other Pods. A CPU limit only throttles, so none is required by default.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: requests-and-limits
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/resize]
  existingViolations: Allow
  params:
    requests: [cpu, memory]
    limits: [memory]
  variables:
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
    # What the Pod sets for all its containers together.
    - name: requests
      expression: params.requests.filter(name, !object.spec.?resources.?requests[?name].hasValue())
    - name: limits
      expression: params.limits.filter(name, !object.spec.?resources.?limits[?name].hasValue())
  validations:
    - expression: variables.containers.all(c, variables.requests.all(name, c.?resources.?requests[?name].hasValue()))
      messageExpression: "'give each container a request for ' + params.requests.join(' and ')"

    - expression: variables.containers.all(c, variables.limits.all(name, c.?resources.?limits[?name].hasValue()))
      messageExpression: "'give each container a limit for ' + params.limits.join(' and ')"
