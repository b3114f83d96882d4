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
    - name: taken
      expression: >-
        resource.List('networking.k8s.io/v1', 'ingresses', '').items
          .filter(other, other.metadata.namespace != request.namespace)
          .map(other, other.spec.?rules.orValue([]).map(rule, rule.?host.orValue(''))).flatten()
  validations:
    - expression: object.spec.?rules.orValue([]).all(rule, !has(rule.host) || !(rule.host in variables.taken))
      message: an Ingress in another namespace has this host
