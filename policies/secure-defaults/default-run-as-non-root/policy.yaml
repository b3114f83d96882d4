# With this, the kubelet starts no container whose image would run as root. A Pod that asks for
# root by number is left for a validating policy to judge, since it could not start otherwise.
apiVersion: celgate.dev/v1
kind: MutatingPolicy
metadata:
  name: default-run-as-non-root
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  matchConditions:
    - name: not-set
      expression: '!has(object.spec.?securityContext.runAsNonRoot)'
    - name: does-not-ask-for-root
      expression: >-
        object.spec.?securityContext.?runAsUser.orValue(-1) != 0
        && (object.spec.containers + object.spec.?initContainers.orValue([]))
          .all(c, c.?securityContext.?runAsUser.orValue(-1) != 0)
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{securityContext: Object.spec.securityContext{runAsNonRoot: true}}}
