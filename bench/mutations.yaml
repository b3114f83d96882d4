# Five typical mutations. mutations.rego makes the same patches.
apiVersion: celgate.dev/v1
kind: MutatingPolicy
metadata: {name: cost-center}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  matchConditions:
    - name: is-missing
      expression: "!('cost-center' in object.metadata.labels)"
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{metadata: Object.metadata{labels: {'cost-center': object.metadata.labels.team}}}
---
apiVersion: celgate.dev/v1
kind: MutatingPolicy
metadata: {name: mirror}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers
            .filter(c, c.image.startsWith('registry.example.com/'))
            .map(c, Object.spec.containers{name: c.name, image: c.image.replace('registry.example.com/', 'mirror.example.com/', 1)})}}
---
apiVersion: celgate.dev/v1
kind: MutatingPolicy
metadata: {name: non-root}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers
            .filter(c, !has(c.?securityContext.runAsNonRoot))
            .map(c, Object.spec.containers{name: c.name, securityContext: Object.spec.containers.securityContext{runAsNonRoot: true}})}}
---
apiVersion: celgate.dev/v1
kind: MutatingPolicy
metadata: {name: sidecar}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  matchConditions:
    - name: is-missing
      expression: "!object.spec.containers.exists(c, c.name == 'logs')"
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: [Object.spec.containers{
            name: 'logs', image: 'mirror.example.com/logs:1.4', args: ['--follow']}]}}
---
apiVersion: celgate.dev/v1
kind: MutatingPolicy
metadata: {name: toleration}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  matchConditions:
    - name: is-missing
      expression: "!object.spec.tolerations.exists(t, t.?key.orValue('') == 'spot')"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: 'add', path: '/spec/tolerations/-', value: {'key': 'spot', 'operator': 'Exists'}}]
