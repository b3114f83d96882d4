apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: it is off until it is set
    object: &pod
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app, image: 'nginx:1'}, {name: proxy, image: 'registry.example.com/team-b/proxy:1'}]
    expect: skip

  - name: Docker Hub may be written as docker.io
    set: {allowed-registries.registries: [docker.io, registry.example.com]}
    object: *pod
    expect: pass

  - name: a path is compared by whole parts
    set: {allowed-registries.registries: [docker.io/library, registry.example.com/team]}
    object: *pod
    expect: fail
    fields:
      - spec.containers[1].image
