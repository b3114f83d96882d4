apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: other Secrets, look-alikes and nulls pass
    object:
      <<: &engine {apiVersion: compute.firebolt.io/v1alpha1, kind: FireboltEngine}
      spec:
        template:
          spec:
            containers: [{name: engine, env: null, envFrom: [{configMapRef: {name: a-auth-signing}}]}]
            imagePullSecrets:
              - name: bucket
              - name: a-auth-signings
              - name: a-g-engine-tls
              - name: a-g1-engine-tls-copy
              - name: null
            volumes: [{name: a-auth-signing, secret: null}]
    expect: pass

  - name: a reserved one is refused by every route, from every container
    object:
      <<: *engine
      spec:
        template:
          spec:
            containers: [{env: [{valueFrom: {secretKeyRef: &key {name: a-auth-signing}}}]}]
            initContainers: [{envFrom: [{secretRef: {name: a-auth-signing-7}}]}]
            ephemeralContainers: [{envFrom: [{secretRef: {name: a-g30-engine-tls, optional: true}}]}]
            imagePullSecrets: [*key]
            volumes:
              - secret: {secretName: a-auth-signing}
              - projected: {sources: [{secret: *key}]}
              - csi: {nodePublishSecretRef: *key}
              - azureFile: {secretName: a-auth-signing}
              - rbd: {secretRef: *key}
    expect: fail
    message: in place of a-auth-signing, a-auth-signing-7, a-g30-engine-tls
    fields:
      - spec.template.spec.containers[0].env[0].valueFrom.secretKeyRef.name
      - spec.template.spec.initContainers[0].envFrom[0].secretRef.name
      - spec.template.spec.ephemeralContainers[0].envFrom[0].secretRef.name
      - spec.template.spec.imagePullSecrets[0].name
      - spec.template.spec.volumes[0].secret.secretName
      - spec.template.spec.volumes[1].projected.sources[0].secret.name
      - spec.template.spec.volumes[2].csi.nodePublishSecretRef.name
      - spec.template.spec.volumes[3].azureFile.secretName
      - spec.template.spec.volumes[4].rbd.secretRef.name

  - name: an instance has routes of its own
    object:
      <<: *engine
      kind: FireboltInstance
      spec:
        auth: {local: {admin: {password: *key}}}
        gateway: {template: {spec: {imagePullSecrets: [*key]}}}
        metadata: {postgres: {credentialsSecretRef: *key}}
        tls: {gateway: {secretRef: *key, clientCASecretRef: *key, crlSecretRef: *key}}
    expect: fail
    fields:
      - spec.auth.local.admin.password.name
      - spec.gateway.template.spec.imagePullSecrets[0].name
      - spec.metadata.postgres.credentialsSecretRef.name
      - spec.tls.gateway.secretRef.name
      - spec.tls.gateway.clientCASecretRef.name
      - spec.tls.gateway.crlSecretRef.name

  - name: an old offender that is being deleted can lose its finalizer
    oldObject: &leaving
      <<: *engine
      kind: FireboltEngineClass
      metadata: {name: a, deletionTimestamp: '2030-01-01T00:00:00Z', finalizers: [example.com/a]}
      spec: {template: {spec: {imagePullSecrets: [*key]}}}
    object: {<<: *leaving, metadata: {name: a}}
    expect: skip

  - name: but its spec is still checked if it changes
    oldObject: {<<: *leaving, spec: {}}
    object: *leaving
    expect: fail
    message: in place of a-auth-signing

  - name: the patterns are a parameter
    set: {reserved-secret-references.reserved: [^root-]}
    object: {<<: *engine, spec: {template: {spec: {imagePullSecrets: [*key, {name: root-ca}]}}}}
    expect: fail
    fields: ['spec.template.spec.imagePullSecrets[1].name']
