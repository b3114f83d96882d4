apiVersion: celgate.dev/v1
kind: Plugin
metadata:
  name: rbac-escalation
spec:
  source: ./plugin.wasm # written by `celgate plugin build`
  lookups:
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
---
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: rbac-escalation
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [rolebindings, clusterrolebindings]
  matchConditions:
    # The API server keeps its own bindings up to date as a member of this group.
    - name: not-a-superuser
      expression: "!('system:masters' in request.userInfo.?groups.orValue([]))"
  validations:
    - plugin:
        name: rbac-escalation
        settings:
          allow:
            - apiGroups: [""]
              resources: [configmaps, events, pods, pods/log, services]
              verbs: [get, list, watch]
            - apiGroups: [apps, batch]
              resources: ["*"]
              verbs: [get, list, watch]
            - apiGroups: [apps]
              resources: ["*/scale"]
              verbs: [patch, update]
            - nonResourceURLs: [/metrics]
              verbs: [get]
