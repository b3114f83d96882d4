# SELinux confines a container by its label. Another type, such as spc_t, or a user or role of the
# Pod's choice can lift that.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: selinux
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  matchConditions:
    - name: new-or-changed
      expression: oldObject == null || object.spec != oldObject.spec
  params:
    # The version of the standard: 34 for Kubernetes 1.34.
    kubernetesMinor: 34
    allowedTypes: [container_t, container_init_t, container_kvm_t, container_engine_t]
  variables:
    - name: allowedTypes
      expression: >-
        params.kubernetesMinor >= 31 ? params.allowedTypes : params.allowedTypes.filter(it, it != 'container_engine_t')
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
          context.?seLinuxOptions.?type.orValue('') in [''] + variables.allowedTypes)
      messageExpression: >-
        'remove seLinuxOptions.type, or set it to one of ' + variables.allowedTypes.join(', ')
    - expression: >-
        variables.securityContexts.all(context,
          context.?seLinuxOptions.?user.orValue('') == ''
          && context.?seLinuxOptions.?role.orValue('') == '')
      message: Pods must not choose an SELinux user or role; remove it from seLinuxOptions
