# A controller that is broken or taken over should not be able to destroy anything, widen its own
# rights or take another's leadership. Owner references let the garbage collector delete for it.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: rbac-controller
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [roles, clusterroles]
    objectSelector:
      matchLabels: {celgate.dev/rbac-profile: controller}
  # The selector also matches a role that is leaving the profile.
  matchConditions:
    - name: keeps-the-profile
      expression: object.metadata.?labels[?'celgate.dev/rbac-profile'].orValue('') == 'controller'
  params:
    # Any other group holds custom resources.
    builtInGroups:
      - ''
      - admissionregistration.k8s.io
      - apiextensions.k8s.io
      - apiregistration.k8s.io
      - apps
      - authentication.k8s.io
      - authorization.k8s.io
      - autoscaling
      - batch
      - certificates.k8s.io
      - coordination.k8s.io
      - discovery.k8s.io
      - events.k8s.io
      - extensions
      - flowcontrol.apiserver.k8s.io
      - internal.apiserver.k8s.io
      - networking.k8s.io
      - node.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - resource.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
      - storagemigration.k8s.io
    # Custom resources that have no status.
    statusless:
      - clusterpolicyreports.wgpolicyk8s.io
      - clusterreports.openreports.io
      - policyreports.wgpolicyk8s.io
      - reports.openreports.io
  variables:
    # A role without rules has null here.
    - name: rules
      expression: "has(object.rules) && object.rules != null ? object.rules : []"
    - name: updating
      expression: >-
        variables.rules.filter(rule, sets.intersects(rule.?verbs.orValue([]), ['update', 'patch', '*']))
    - name: statuses
      expression: >-
        variables.updating.map(rule, rule.?resources.orValue([]).filter(name, name.endsWith('/status'))
          .map(name, rule.?apiGroups.orValue([]).map(group, name + '.' + group))).flatten(2)
    - name: withoutStatus
      expression: >-
        variables.updating.map(rule, rule.?resources.orValue([]).filter(name,
          !name.contains('/') && rule.?apiGroups.orValue([]).exists(group,
            !(group in params.builtInGroups) && !(name + '.' + group in params.statusless)
            && !(name + '/status.' + group in variables.statuses)))).flatten()
  validations:
    - expression: >-
        variables.rules.all(rule,
          rule.?verbs.orValue([]).all(verb, !(verb in ['delete', 'deletecollection', '*'])))
      message: a controller must not delete; remove the verb, and set ownerReferences on what it makes

    - expression: >-
        variables.rules
          .filter(rule, sets.intersects(rule.?apiGroups.orValue([]), ['', '*'])
            && sets.intersects(rule.?verbs.orValue([]), ['create', '*']))
          .all(rule, rule.?resources.orValue([]).all(name, name != 'pods/eviction'))
      message: a controller must not delete, and an eviction deletes a Pod; remove pods/eviction

    - expression: >-
        variables.rules
          .filter(rule, sets.intersects(rule.?apiGroups.orValue([]), ['rbac.authorization.k8s.io', '*']))
          .all(rule, rule.?verbs.orValue([]).all(verb, !(verb in ['create', 'update', 'patch', '*'])))
      message: a controller must not write RBAC; remove the verb, and install its roles with it

    # A creation cannot be limited by name, and takes nobody's Lease.
    - expression: >-
        variables.updating
          .filter(rule, sets.intersects(rule.?apiGroups.orValue([]), ['coordination.k8s.io', '*'])
            && sets.intersects(rule.?resources.orValue([]), ['leases', '*']))
          .all(rule, rule.?resourceNames.orValue([]).size() > 0)
      message: a controller may change only its own Lease; add resourceNames, and grant create in another rule

    - expression: variables.withoutStatus.size() == 0
      action: Warn
      messageExpression: >-
        'this role may update a custom resource but not its status; also grant update on '
        + variables.withoutStatus.map(name, name + '/status').distinct().join(', ')
