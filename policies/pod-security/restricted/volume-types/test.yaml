apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: the listed types are allowed
    object:
      apiVersion: v1
      kind: Pod
      spec:
        volumes:
          - {name: empty-by-default}
          - {name: settings, configMap: {name: settings}}
          - {name: data, persistentVolumeClaim: {claimName: data}}
          - {name: model, image: {reference: model:1}}
    expect: pass

  - name: any other is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        volumes:
          - {name: cache, emptyDir: {}}
          - {name: shared, nfs: {server: files, path: /}}
    expect: fail
    message: use one of configMap, csi
    fields:
      - spec.volumes[1].nfs
