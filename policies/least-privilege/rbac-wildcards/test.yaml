apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: named groups, resources and verbs pass
    object:
      <<: &role {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
      rules:
        - {apiGroups: [''], resources: [pods, pods/log], verbs: [get]}
        - {nonResourceURLs: [/healthz/*], verbs: [get]}
    expect: pass

  - name: wildcards do not
    object: &wild
      <<: *role
      kind: Role
      rules: [{apiGroups: [apps, '*'], resources: ['*', '*/scale'], verbs: [get, '*']}]
    expect: fail
    fields:
      - rules[0].apiGroups[1]
      - rules[0].resources[0]
      - rules[0].resources[1]
      - rules[0].verbs[1]

  - name: the control plane is exempt
    user: system:apiserver
    object: *wild
    expect: skip

  - name: its name and label exempt nobody
    object: {<<: *wild, metadata: {name: 'system:a', labels: &builtIn {kubernetes.io/bootstrapping: rbac-defaults}}}
    expect: fail
    message: name the verbs

  - name: a role may aggregate by its own labels
    object:
      <<: *role
      aggregationRule:
        clusterRoleSelectors:
          - matchLabels: {example.com/monitoring: 'true'}
          - matchExpressions: [{key: example.com/monitoring, operator: Exists}]
          - matchExpressions: [{key: kubernetes.io/bootstrapping, operator: In, values: [other]}]
    expect: pass

  - name: but not everything
    object: {<<: *role, aggregationRule: {clusterRoleSelectors: [{}]}}
    expect: fail
    message: would aggregate cluster-admin

  - name: nor the built-in roles
    object: {<<: *role, aggregationRule: {clusterRoleSelectors: [{matchLabels: *builtIn}]}}
    expect: fail
    message: would aggregate cluster-admin

  - name: nor all that lack a label
    object:
      <<: *role
      aggregationRule: {clusterRoleSelectors: [{matchExpressions: [{key: a, operator: NotIn, values: [b]}]}]}
    expect: fail
    message: would aggregate cluster-admin
