apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: reading passes, also of another group's secrets
    object: &role
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata: {labels: {celgate.dev/rbac-profile: read-only}}
      rules:
        - {apiGroups: [''], resources: [pods, pods/log], verbs: [get, list, watch]}
        - {apiGroups: [example.com], resources: [secrets], verbs: [get]}
    expect: pass

  - name: writing does not
    object: &writes {<<: *role, rules: [{apiGroups: [apps], resources: [deployments], verbs: [get, create]}]}
    expect: fail
    fields: ['rules[0].verbs[1]']

  - name: not even when the control plane aggregates it
    user: system:serviceaccount:kube-system:clusterrole-aggregation-controller
    oldObject: *role
    object: *writes
    expect: fail
    message: allows get, list, watch

  - name: no Secret, even by name
    object: {<<: *role, rules: [{apiGroups: [''], resources: [secrets], verbs: [get], resourceNames: [a]}]}
    expect: fail
    message: no access to Secrets

  - name: no get that runs commands
    object: {<<: *role, rules: [{apiGroups: [''], resources: [pods, pods/exec, nodes/proxy], verbs: [get]}]}
    expect: fail
    fields: ['rules[0].resources[1]', 'rules[0].resources[2]']

  - name: ConfigMaps get a warning
    object: {<<: *role, rules: [{apiGroups: [''], resources: [configmaps], verbs: [list]}]}
    expect: fail
    action: warn
