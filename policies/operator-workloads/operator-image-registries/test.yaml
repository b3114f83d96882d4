apiVersion: celgate.dev/v1
kind: Test
defaults:
  set: {operator-image-registries.registries: [registry.example.com, example.org/team/, docker.io/library]}
cases:
  - name: images from the listed places pass, as does the operator's default
    object:
      <<: &engine {apiVersion: compute.firebolt.io/v1alpha1, kind: FireboltEngine}
      spec:
        template:
          spec:
            containers:
              - name: engine
              - image: registry.example.com/a:1
              - image: example.org/team/a
              - image: busybox
            volumes: null
    expect: pass

  - name: others are refused, also where they only start alike
    object: &others
      <<: *engine
      spec:
        template: &template
          spec:
            containers: [{image: registry.example.com.example.net/a}]
            initContainers: [{image: example.org/team-b/a}, {image: not an image}]
            ephemeralContainers: [{image: someone/busybox}]
            volumes: [{image: {reference: example.net/a}}]
    expect: fail
    fields:
      - spec.template.spec.containers[0].image
      - spec.template.spec.initContainers[0].image
      - spec.template.spec.initContainers[1].image
      - spec.template.spec.ephemeralContainers[0].image
      - spec.template.spec.volumes[0].image.reference

  - name: in an instance too
    object: {<<: *engine, kind: FireboltInstance, spec: {gateway: {template: *template}}}
    expect: fail
    message: take images from registry.example.com or

  - name: with no registries it does nothing
    set: {}
    object: *others
    expect: skip
