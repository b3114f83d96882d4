# Without a readiness probe, a rollout replaces working Pods with ones that cannot serve yet.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: probes
  annotations:
    lint.celgate.dev/blind-spot: an init container serves nobody
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  matchConditions:
    - name: keeps-running
      expression: object.spec.restartPolicy == 'Always'
  existingViolations: Allow
  params:
    probes: [readinessProbe]
  validations:
    - expression: object.spec.containers.all(c, params.probes.all(probe, probe in c))
      messageExpression: "'give each container a ' + params.probes.join(' and a ')"
