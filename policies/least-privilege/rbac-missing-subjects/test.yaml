apiVersion: celgate.dev/v1
kind: Test
defaults:
  state:
    - {apiVersion: v1, kind: ServiceAccount, metadata: {name: ci, namespace: shop}}
cases:
  - name: the account is in the binding's namespace, and users are not looked up
    object: &binding
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {namespace: shop}
      roleRef: {kind: ClusterRole, name: view}
      subjects: [{kind: ServiceAccount, name: ci}, {kind: User, name: admin@example.com}]
    expect: pass

  - name: each missing account is named
    object:
      <<: *binding
      subjects: [{kind: ServiceAccount, name: cd}, {kind: ServiceAccount, name: ci, namespace: lab}]
    expect: fail
    action: warn
    message: there is no service account shop/cd, lab/ci;

  - name: a ClusterRoleBinding has no namespace to lend
    object: {<<: *binding, kind: ClusterRoleBinding, metadata: {name: a}}
    expect: fail
    message: there is no service account /ci;
