apiVersion: celgate.dev/v1
kind: MutatingPolicy
metadata:
  name: no-token
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{spec: Object.spec{automountServiceAccountToken: false}}"
---
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: teams
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    # main.rs adds this function.
    - expression: acme.isTeam(object.metadata.?labels.team.orValue(''))
      message: the label `team` must name a team
    # lookups.rs answers this.
    - expression: "!has(namespaceObject.metadata.labels.frozen)"
      message: the namespace is frozen
