apiVersion: celgate.dev/v1
kind: Test
defaults:
  state:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: on-call, namespace: shop}
      rules:
        - {apiGroups: [""], resources: [pods, pods/log], verbs: [get, list]}
        - {apiGroups: [apps], resources: [deployments/scale], verbs: [update]}
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: on-call, namespace: bank}
      rules:
        - {apiGroups: [""], resources: [pods], verbs: ["*"]}
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata: {name: monitoring}
      aggregationRule:
        clusterRoleSelectors: [{matchLabels: {aggregate-to-monitoring: "true"}}]
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        name: certificate-expiry
        labels: {aggregate-to-monitoring: "true"}
      rules:
        - {apiGroups: [""], resources: [pods, secrets], verbs: [get, list]}
cases:
  - name: a role within the allow-list may be bound
    object:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: team, namespace: shop}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: on-call}
    expect: pass

  - name: a wildcard is more than a list of verbs
    object:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: team, namespace: bank}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: on-call}
    expect: fail
    message: "the Role 'on-call' grants more than is allowed: * on pods"
    fields: [roleRef.name]

  - name: an aggregated role is named as the source
    object: &monitoring
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata: {name: monitoring}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: monitoring}
    expect: fail
    message: get, list on secrets (from 'certificate-expiry')

  - name: a superuser is not held to the list
    object: *monitoring
    groups: [system:masters]
    expect: skip

  - name: a role that does not exist could grant anything
    object:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: team, namespace: shop}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: later}
    expect: fail
    message: the Role 'later' does not exist
