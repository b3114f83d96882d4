# The runtime's own profile blocks the system calls that ordinary programs never make. A container's
# profile overrides the Pod's. Windows has no seccomp.
apiVersion: celgate.dev/v1
kind: MutatingPolicy
metadata:
  name: default-seccomp
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  matchConditions:
    - name: not-set
      expression: '!has(object.spec.?securityContext.seccompProfile)'
    - name: not-windows
      expression: object.spec.?os.?name.orValue('') != 'windows'
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{securityContext: Object.spec.securityContext{
            seccompProfile: Object.spec.securityContext.seccompProfile{type: 'RuntimeDefault'}
          }}}
