apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: safe settings are allowed
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext:
          sysctls:
            - {name: kernel.shm_rmid_forced, value: '1'}
            - {name: net.ipv4.tcp_syncookies, value: '1'}
    expect: pass

  - name: any other is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext:
          sysctls:
            - {name: net.ipv4.tcp_syncookies, value: '1'}
            - {name: kernel.msgmax, value: '1'}
    expect: fail
    fields:
      - spec.securityContext.sysctls[1].name
