# Most kernel settings affect the whole node, or let one Pod starve the others. Those allowed here
# end at the Pod's own namespaces.
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata:
  name: sysctls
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
    allowed:
      - kernel.shm_rmid_forced
      - net.ipv4.ip_local_port_range
      - net.ipv4.ip_local_reserved_ports
      - net.ipv4.ip_unprivileged_port_start
      - net.ipv4.ping_group_range
      - net.ipv4.tcp_fin_timeout
      - net.ipv4.tcp_keepalive_intvl
      - net.ipv4.tcp_keepalive_probes
      - net.ipv4.tcp_keepalive_time
      - net.ipv4.tcp_rmem
      - net.ipv4.tcp_syncookies
      - net.ipv4.tcp_wmem
  validations:
    - expression: >-
        object.spec.?securityContext.?sysctls.orValue([]).all(sysctl,
          sysctl.name in params.allowed
            ? params.kubernetesMinor >= 32 || !(sysctl.name in ['net.ipv4.tcp_rmem', 'net.ipv4.tcp_wmem'])
            : params.kubernetesMinor >= 37
              && sysctl.name in ['net.ipv4.tcp_notsent_lowat', 'net.ipv4.tcp_slow_start_after_idle'])
      message: Pods must not change this kernel setting; remove it from securityContext.sysctls
