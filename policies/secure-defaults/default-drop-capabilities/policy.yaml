# Runtimes grant a dozen capabilities that few programs need. A container keeps those that it lists
# under `add`. Windows has no capabilities.
apiVersion: celgate.dev/v1
kind: MutatingPolicy
metadata:
  name: default-drop-capabilities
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
              !('ALL' in c.?securityContext.?capabilities.?drop.orValue([])),
              JSONPatch{
                op: 'add',
                path: '/spec/' + list + '/' + string(index) + '/securityContext/capabilities/drop',
                value: c.?securityContext.?capabilities.?drop.orValue([]) + ['ALL']
              })).flatten()
