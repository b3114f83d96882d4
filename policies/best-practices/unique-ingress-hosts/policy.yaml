# An Ingress for another namespace's host takes that namespace's traffic. Within one namespace,
# several Ingresses often share a host, for other paths or for a canary.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: unique-ingress-hosts
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [networking.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [ingresses]
  existingViolations: Allow
  variables:
    # With `dyn`, a search in it has the same cost for any number of hosts.
    - name: own
      expression: dyn(object.spec.?rules.orValue([]).map(rule, has(rule.host), rule.host))
    # Only the Ingresses that clash are mapped, which keeps a long list within the limit on cost.
    - name: taken
      expression: >-
        resource.List('networking.k8s.io/v1', 'ingresses', '').items
          .filter(other, other.spec.?rules.orValue([]).exists(rule, rule.?host.orValue('') in variables.own)
            && other.metadata.namespace != request.namespace)
          .map(other, other.spec.?rules.orValue([]).map(rule, rule.?host.orValue(''))).flatten()
  validations:
    - expression: object.spec.?rules.orValue([]).all(rule, !has(rule.host) || !(rule.host in variables.taken))
      message: an Ingress in another namespace has this host
