apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: sidecars are free, and so are the other fields and empty lists
    object:
      <<: &engine {apiVersion: compute.firebolt.io/v1alpha1, kind: FireboltEngine}
      spec:
        template:
          spec:
            initContainers: null
            containers:
              - {name: engine, image: a, args: [], command: null, env: [{name: LOG, value: debug}]}
              - {name: logs, command: [tail], env: [{name: POD_INDEX, value: '0'}]}
    expect: pass

  - name: no template
    object: {<<: *engine, spec: {template: null}}
    expect: pass

  - name: the primary container's start and probes are the operator's
    object:
      <<: *engine
      spec:
        template:
          spec:
            containers:
              - name: logs
              - name: engine
                command: [sleep]
                args: ['1']
                ports: [{containerPort: 1}]
                livenessProbe: {}
                readinessProbe: {}
                startupProbe: {}
    expect: fail
    fields:
      - spec.template.spec.containers[1].command
      - spec.template.spec.containers[1].args
      - spec.template.spec.containers[1].ports
      - spec.template.spec.containers[1].livenessProbe
      - spec.template.spec.containers[1].readinessProbe
      - spec.template.spec.containers[1].startupProbe

  - name: so is its reserved env, in a class too
    object: &class
      <<: *engine
      kind: FireboltEngineClass
      spec:
        template:
          spec:
            containers:
              - name: engine
                env: [{name: POD_INDEX}, {name: LOG}, {name: FB_AWS_EC2_METADATA_CLIENT_ENABLED}]
    expect: fail
    fields:
      - spec.template.spec.containers[0].env[0].name
      - spec.template.spec.containers[0].env[2].name

  - name: the container is a parameter
    set: {operator-owned-fields.container: database}
    object: *class
    expect: pass
