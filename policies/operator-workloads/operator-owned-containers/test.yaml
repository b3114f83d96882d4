apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: image and resources may be set, and sidecars are free
    object:
      <<: &instance {apiVersion: compute.firebolt.io/v1alpha1, kind: FireboltInstance}
      spec:
        gateway:
          template:
            spec:
              containers:
                - {name: envoy, image: a, resources: {limits: {cpu: 1}}, env: [], args: null}
                - {name: logs, command: [tail]}
        metadata: {}
    expect: pass

  - name: nothing else may
    object:
      <<: *instance
      spec:
        gateway: {template: {spec: {containers: [{name: envoy, image: a, securityContext: {}}]}}}
        metadata: {template: {spec: {containers: [{name: metadata, env: [{name: A}]}]}}}
    expect: fail
    message: only image and resources may be set
    fields:
      - spec.gateway.template.spec.containers[0].securityContext
      - spec.metadata.template.spec.containers[0].env
