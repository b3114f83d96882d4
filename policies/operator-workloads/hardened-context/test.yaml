apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: with no securityContext the default stays, and a sidecar has none to lose
    object:
      <<: &engine {apiVersion: compute.firebolt.io/v1alpha1, kind: FireboltEngine}
      spec:
        template:
          spec:
            containers: [{name: engine, securityContext: null}, {name: logs, securityContext: {}}]
    expect: pass

  - name: a hardened one passes
    object:
      <<: *engine
      spec:
        template:
          spec:
            containers:
              - name: engine
                securityContext: &hardened
                  runAsNonRoot: true
                  capabilities: {drop: [ALL]}
                  allowPrivilegeEscalation: false
                  readOnlyRootFilesystem: true
    expect: pass

  - name: an empty one lacks all four
    object: {<<: *engine, spec: {template: {spec: {containers: [{name: engine, securityContext: {}}]}}}}
    expect: fail
    action: warn
    fields:
      - spec.template.spec.containers[0].securityContext.runAsNonRoot
      - spec.template.spec.containers[0].securityContext.capabilities.drop
      - spec.template.spec.containers[0].securityContext.allowPrivilegeEscalation
      - spec.template.spec.containers[0].securityContext.readOnlyRootFilesystem

  - name: dropping some capabilities is not enough, in a class either
    object:
      <<: *engine
      kind: FireboltEngineClass
      spec:
        template:
          spec:
            containers: [{name: engine, securityContext: {<<: *hardened, capabilities: {drop: [KILL]}}}]
    expect: fail
    message: add ALL to capabilities.drop
