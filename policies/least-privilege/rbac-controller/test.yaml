apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: a tight controller
    object: &role
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata: {labels: {celgate.dev/rbac-profile: controller}}
      rules:
        - {apiGroups: [example.com], resources: [shops, shops/finalizers], verbs: [get, update]}
        - {apiGroups: [example.com], resources: [shops/status], verbs: [patch]}
        - {apiGroups: [''], resources: [configmaps], verbs: [create, update]}
        - {apiGroups: [wgpolicyk8s.io], resources: [policyreports], verbs: [create, update]}
        - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [get, list]}
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, list]}
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [update], resourceNames: [a]}
    expect: pass

  - name: it deletes nothing
    object: &deletes
      <<: *role
      rules: [{apiGroups: [''], resources: [pods], verbs: [get, delete, deletecollection]}]
    expect: fail
    fields: ['rules[0].verbs[1]', 'rules[0].verbs[2]']

  - name: nor evicts
    object: {<<: *role, rules: [{apiGroups: [''], resources: [pods/eviction], verbs: [create]}]}
    expect: fail
    fields: ['rules[0].resources[0]']

  - name: it writes no RBAC
    object:
      <<: *role
      rules: [{apiGroups: [apps, rbac.authorization.k8s.io], resources: [roles], verbs: [patch]}]
    expect: fail
    message: must not write RBAC

  - name: it changes no Lease but its own
    object:
      <<: *role
      kind: Role
      rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [patch]}]
    expect: fail
    fields: ['rules[0].resourceNames']

  - name: reading a status, or writing that of another group, is not enough
    object:
      <<: *role
      rules:
        - {apiGroups: [example.com], resources: [shops], verbs: [update]}
        - {apiGroups: [example.com], resources: [shops/status], verbs: [get]}
        - {apiGroups: [example.org], resources: [shops/status], verbs: [update]}
    expect: fail
    action: warn
    message: also grant update on shops/status

  - name: a role with no profile is left alone
    object: &plain {<<: *deletes, metadata: {}}
    expect: unmatched

  - name: until it takes the label
    oldObject: *plain
    object: *deletes
    expect: fail
    message: must not delete

  - name: a role may leave the profile
    oldObject: *role
    object: *plain
    expect: skip
