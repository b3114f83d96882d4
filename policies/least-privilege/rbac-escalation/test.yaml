apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: bind and impersonate by name
    object:
      <<: &role {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
      rules:
        - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [bind], resourceNames: [a]}
        - {apiGroups: [''], resources: [users], verbs: [impersonate], resourceNames: [a]}
    expect: pass

  - name: no rules
    object: *role
    expect: pass

  - name: not without a name
    object:
      <<: *role
      rules:
        - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [get, bind]}
        - {apiGroups: [''], resources: [groups], verbs: [impersonate], resourceNames: []}
    expect: fail
    message: add resourceNames
    fields: ['rules[0].verbs[1]', 'rules[1].verbs[0]']

  - name: escalate not even by name
    object: &escalates
      <<: *role
      kind: Role
      rules:
        - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [escalate], resourceNames: [a]}
    expect: fail
    fields: ['rules[0].verbs[0]']

  - name: the control plane is exempt
    user: system:serviceaccount:kube-system:clusterrole-aggregation-controller
    object: *escalates
    expect: skip

  - name: other accounts in its namespace are not
    user: system:serviceaccount:kube-system:default
    object: *escalates
    expect: fail
    message: escalate lets its holder
