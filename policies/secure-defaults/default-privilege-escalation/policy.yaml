# This keeps a process from gaining rights through a setuid program. The API server refuses it for a
# container that is privileged or adds CAP_SYS_ADMIN. Windows has no such setting.
apiVersion: celgate.dev/v1
kind: MutatingPolicy
metadata:
  name: default-privilege-escalation
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/ephemeralcontainers]
  matchConditions:
    - name: not-windows
      expression: object.spec.?os.?name.orValue('') != 'windows'
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        missingPaths: Allow
        expression: >-
          ['initContainers', 'containers', 'ephemeralContainers'].map(list,
            dyn(object.spec)[?list].orValue([]).transformList(index, c,
              !has(c.?securityContext.allowPrivilegeEscalation)
                && !c.?securityContext.?privileged.orValue(false)
                && !('CAP_SYS_ADMIN' in c.?securityContext.?capabilities.?add.orValue([])),
              JSONPatch{
                op: 'add',
                path: '/spec/' + list + '/' + string(index) + '/securityContext/allowPrivilegeEscalation',
                value: false
              })).flatten()
