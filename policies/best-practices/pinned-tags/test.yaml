apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: a version or a digest pins an image
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - {name: app, image: 'registry.example.com:5000/app:1.4'}
          - {name: proxy, image: 'proxy:latest@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef'}
    expect: pass

  - name: no tag is latest, a port is no tag, and a volume has an image too
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app, image: nginx}, {name: proxy, image: 'registry.example.com:5000/proxy'}]
        initContainers: [{name: setup, image: 'setup:latest'}]
        volumes: [{name: model, image: {reference: model}}, {name: scratch}]
    expect: fail
    fields:
      - spec.containers[0].image
      - spec.containers[1].image
      - spec.initContainers[0].image
      - spec.volumes[0].image.reference
