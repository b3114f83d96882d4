apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: other volumes are allowed
    object:
      apiVersion: v1
      kind: Pod
      spec:
        volumes:
          - {name: cache, emptyDir: {}}
          - {name: shared, nfs: {server: files, path: /}}
    expect: pass

  - name: hostPath is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        volumes:
          - {name: cache, emptyDir: {}}
          - {name: logs, hostPath: {path: /var/log}}
    expect: fail
    fields:
      - spec.volumes[1].hostPath
