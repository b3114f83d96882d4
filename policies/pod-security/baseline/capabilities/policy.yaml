# Capabilities such as SYS_ADMIN, SYS_PTRACE and NET_ADMIN lead out of a container. Those allowed
# here are what container runtimes grant anyway, less NET_RAW.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: capabilities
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
    allowed:
      - AUDIT_WRITE
      - CHOWN
      - DAC_OVERRIDE
      - FOWNER
      - FSETID
      - KILL
      - MKNOD
      - NET_BIND_SERVICE
      - SETFCAP
      - SETGID
      - SETPCAP
      - SETUID
      - SYS_CHROOT
  variables:
    - name: containers
      expression: >-
        object.spec.containers
        + object.spec.?initContainers.orValue([])
        + object.spec.?ephemeralContainers.orValue([])
  validations:
    - expression: >-
        variables.containers.all(c,
          c.?securityContext.?capabilities.?add.orValue([]).all(name, name in params.allowed))
      message: containers must not add this capability; remove it from capabilities.add
