apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: no profile
    object: &role {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
    expect: pass

  - name: a known one
    object: {<<: *role, metadata: {labels: {celgate.dev/rbac-profile: read-only}}}
    expect: pass

  - name: a misspelt one
    object: {<<: *role, metadata: {labels: {celgate.dev/rbac-profile: readonly}}}
    expect: fail
    action: warn
    message: one of controller, read-only, apply-only
