# An identity that only observes should change nothing, and should not read Secrets, whose tokens
# would let it. Even list returns their data.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: rbac-read-only
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [roles, clusterroles]
    objectSelector:
      matchLabels: {celgate.dev/rbac-profile: read-only}
  # The selector also matches a role that is leaving the profile.
  matchConditions:
    - name: keeps-the-profile
      expression: object.metadata.?labels[?'celgate.dev/rbac-profile'].orValue('') == 'read-only'
  params:
    verbs: [get, list, watch]
    # A WebSocket starts as a GET, so get on one of these runs commands or opens connections.
    connections: [nodes/proxy, pods/attach, pods/exec, pods/portforward, pods/proxy, services/proxy]
  variables:
    # A role without rules has null here.
    - name: rules
      expression: "has(object.rules) && object.rules != null ? object.rules : []"
    - name: coreResources
      expression: >-
        variables.rules.filter(rule, sets.intersects(rule.?apiGroups.orValue([]), ['', '*']))
          .map(rule, rule.?resources.orValue([])).flatten()
  validations:
    - expression: variables.rules.all(rule, rule.?verbs.orValue([]).all(verb, verb in params.verbs))
      messageExpression: "'the read-only profile allows ' + params.verbs.join(', ') + '; remove the other verbs'"

    - expression: variables.coreResources.all(name, !(name in ['secrets', '*']))
      message: the read-only profile allows no access to Secrets; remove them from resources

    - expression: variables.coreResources.all(name, !(name in params.connections))
      message: even get on this subresource opens a connection into a workload; remove it from resources

    - expression: variables.coreResources.all(name, name != 'configmaps')
      action: Warn
      message: ConfigMaps often hold credentials; remove them from resources unless they are needed
