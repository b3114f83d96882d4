# Where the node has AppArmor, the runtime's default profile keeps containers away from mounts and
# kernel files. A Pod may choose another of the node's profiles, but may not go without.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: apparmor
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  matchConditions:
    - name: new-or-changed
      expression: >-
        oldObject == null || object.spec != oldObject.spec
        || object.metadata.?annotations.orValue({}).exists(key, value,
          key.startsWith('container.apparmor.security.beta.kubernetes.io/')
          && oldObject.metadata.?annotations[?key] != optional.of(value))
  variables:
    - name: containers
      expression: >-
        object.spec.containers
        + object.spec.?initContainers.orValue([])
        + object.spec.?ephemeralContainers.orValue([])
    - name: securityContexts
      expression: >-
        [object.spec.?securityContext.orValue({})]
        + variables.containers.map(c, c.?securityContext.orValue({}))
  validations:
    - expression: >-
        variables.securityContexts.all(context,
          !has(context.appArmorProfile)
          || context.appArmorProfile.?type.orValue('') in ['RuntimeDefault', 'Localhost'])
      message: AppArmor must stay on; set appArmorProfile.type to RuntimeDefault or Localhost
    - expression: >-
        object.metadata.?annotations.orValue({}).all(key, profile,
          !key.startsWith('container.apparmor.security.beta.kubernetes.io/')
          || profile in ['', 'runtime/default']
          || profile.startsWith('localhost/'))
      message: AppArmor must stay on; set the annotation to runtime/default or localhost/PROFILE
