# The kubelet sends probes and lifecycle hooks from the node's network. With a host of its choice, a
# Pod could make it call addresses that the Pod itself cannot reach.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: probe-hosts
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  matchConditions:
    - name: new-or-changed
      expression: oldObject == null || object.spec != oldObject.spec
    - name: in-this-version
      expression: params.kubernetesMinor >= 34
  params:
    # The version of the standard: 34 for Kubernetes 1.34.
    kubernetesMinor: 34
  variables:
    - name: containers
      expression: >-
        object.spec.containers
        + object.spec.?initContainers.orValue([])
        + object.spec.?ephemeralContainers.orValue([])
  validations:
    - expression: >-
        variables.containers.all(c,
          [?c.?livenessProbe, ?c.?readinessProbe, ?c.?startupProbe].all(probe,
            probe.?httpGet.?host.orValue('') == '' && probe.?tcpSocket.?host.orValue('') == ''))
      message: probes must go to the Pod itself; remove host
    - expression: >-
        variables.containers.all(c,
          [?c.?lifecycle.?postStart, ?c.?lifecycle.?preStop].all(hook,
            hook.?httpGet.?host.orValue('') == '' && hook.?tcpSocket.?host.orValue('') == ''))
      message: lifecycle hooks must go to the Pod itself; remove host
