apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: what kubectl apply needs passes
    object: &role
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {labels: {celgate.dev/rbac-profile: apply-only}}
      rules: [{apiGroups: [''], resources: [configmaps], verbs: [get, list, create, patch]}]
    expect: pass

  - name: other verbs do not
    object: {<<: *role, rules: [{apiGroups: [''], resources: [pods], verbs: [get, watch, update, delete]}]}
    expect: fail
    fields: ['rules[0].verbs[1]', 'rules[0].verbs[2]', 'rules[0].verbs[3]']

  - name: nor do Secrets
    object: {<<: *role, rules: [{apiGroups: [''], resources: [pods, secrets], verbs: [create]}]}
    expect: fail
    fields: ['rules[0].resources[1]']
