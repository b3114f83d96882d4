apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: other labels pass
    object:
      <<: &engine {apiVersion: compute.firebolt.io/v1alpha1, kind: FireboltEngine}
      spec:
        customEngineConfig: {template: text, logging: {template: {metadata: text}}}
        template: {metadata: {labels: {firebolt.io: a, example.com/firebolt.io: a}}}
    expect: pass

  - name: null labels
    object: {<<: *engine, spec: {template: {metadata: {labels: null}}}}
    expect: pass

  - name: the operator's are refused
    object: {<<: *engine, spec: {template: &template {metadata: {labels: {a: b, firebolt.io/engine: b}}}}}
    expect: fail
    fields: ["spec.template.metadata.labels['firebolt.io/engine']"]

  - name: in an instance's templates too
    object:
      <<: *engine
      kind: FireboltInstance
      spec: {gateway: {template: *template}, metadata: {template: *template}}
    expect: fail
    fields:
      - spec.gateway.template.metadata.labels['firebolt.io/engine']
      - spec.metadata.template.metadata.labels['firebolt.io/engine']

  - name: and under a key in another case
    object: {<<: *engine, spec: {template: {metadata: {Labels: {firebolt.io/engine: b}}}}}
    expect: fail
    message: the labels under firebolt.io/
