apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: people may be administrators
    object: &binding
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      roleRef: {kind: ClusterRole, name: cluster-admin}
      subjects: [{kind: User, name: admin@example.com}, {kind: Group, name: platform}]
    expect: pass

  - name: no subjects
    object: {<<: *binding, subjects: null}
    expect: pass

  - name: a service account may not, in a namespace either
    object: &account
      <<: *binding
      kind: RoleBinding
      subjects: [{kind: ServiceAccount, name: ci, namespace: shop}]
    expect: fail
    message: a service account must not have cluster-admin

  - name: nor by its user name
    object: {<<: *binding, subjects: [{kind: User, name: 'system:serviceaccount:shop:ci'}]}
    expect: fail
    message: must not have

  - name: nor through its namespace's group
    object: {<<: *binding, subjects: [{kind: Group, name: 'system:serviceaccounts:shop'}]}
    expect: fail
    message: must not have

  - name: nor as one of everybody, added later
    oldObject: *binding
    object: {<<: *binding, subjects: [{kind: Group, name: 'system:authenticated'}]}
    expect: fail
    message: must not have

  - name: a Role of that name is another role
    object: {<<: *account, roleRef: {kind: Role, name: cluster-admin}}
    expect: pass

  - name: the control plane is exempt
    user: system:apiserver
    object: *account
    expect: skip
