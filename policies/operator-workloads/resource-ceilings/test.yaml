apiVersion: celgate.dev/v1
kind: Test
defaults:
  state:
    - &class
      apiVersion: compute.firebolt.io/v1alpha1
      kind: FireboltEngineClass
      metadata: {name: huge, namespace: default}
      spec: {template: {spec: {containers: [{name: engine, resources: &huge {limits: {memory: 1Ti}}}]}}}
    - <<: *class
      metadata: {name: huge-sidecar, namespace: default}
      spec: {template: {spec: {containers: [{name: cache, resources: *huge}]}}}
    - <<: *class
      metadata: {name: huge, namespace: lab}
      spec: {template: {spec: {containers: [{name: engine, resources: &small {requests: {cpu: 0.5}}}]}}}
cases:
  - name: the ceilings themselves are allowed, in any spelling
    object:
      <<: &engine {apiVersion: compute.firebolt.io/v1alpha1, kind: FireboltEngine}
      spec:
        template:
          spec:
            containers:
              - name: engine
                resources: {requests: {memory: 65536Mi, cpu: 32}, limits: {cpu: 32000m, memory: null}}
              - {name: logs, resources: {requests: null}}
    expect: pass

  - name: more is refused, in any container and for the Pod
    object:
      <<: *engine
      spec:
        template:
          spec:
            resources: *huge
            containers:
              - {name: engine, resources: {requests: {memory: 69G, cpu: 1}, limits: {cpu: 33}}}
              - {name: logs, resources: {limits: {cpu: 32001m}}}
            initContainers: [{name: setup, resources: {limits: {memory: lots}}}]
    expect: fail
    message: at most cpu 32, memory 64Gi
    fields:
      - spec.template.spec.resources.limits.memory
      - spec.template.spec.containers[0].resources.requests.memory
      - spec.template.spec.containers[0].resources.limits.cpu
      - spec.template.spec.containers[1].resources.limits.cpu
      - spec.template.spec.initContainers[0].resources.limits.memory

  - name: a class is checked itself
    object: *class
    expect: fail
    fields: ['spec.template.spec.containers[0].resources.limits.memory']

  - name: an engine with no resources gets its class's
    object: &inherits {<<: *engine, spec: {engineClassRef: huge}}
    expect: fail
    message: the class huge asks for more than cpu 32, memory 64Gi

  - name: the class is the one in the engine's namespace
    object: {<<: *inherits, metadata: {name: a, namespace: lab}}
    expect: pass

  - name: the engine's own win whole, with no lookup
    state: []
    object:
      <<: *engine
      spec: {engineClassRef: huge, template: {spec: {containers: [{name: engine, resources: *small}]}}}
    expect: pass

  - name: empty ones, a sidecar's and an init container's do not
    object:
      <<: *engine
      spec:
        engineClassRef: huge
        template:
          spec:
            containers: [{name: engine, resources: {limits: {}}}, {name: logs, resources: *small}]
            initContainers: [{name: engine, resources: *small}]
    expect: fail
    message: the class huge

  - name: a class's sidecar counts too
    object: {<<: *engine, spec: {engineClassRef: huge-sidecar}}
    expect: fail
    message: the class huge-sidecar

  - name: a class that does not exist is checked when it is made
    object: {<<: *engine, spec: {engineClassRef: later}}
    expect: pass

  - name: an empty name is no class
    object: {<<: *engine, spec: {engineClassRef: ''}}
    expect: pass

  - name: the ceilings are a parameter
    set: {resource-ceilings.ceilings: {memory: 2Ti}}
    object: *inherits
    expect: pass
