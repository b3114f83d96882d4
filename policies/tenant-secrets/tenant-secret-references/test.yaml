apiVersion: celgate.dev/v1
kind: Test
defaults:
  user: system:serviceaccount:app-web-shop-cicd:pipeline-runner
cases:
  - name: a tenant may refer to its own Secret by every route
    object:
      <<: &workflow {apiVersion: testworkflows.testkube.io/v1, kind: TestWorkflow}
      spec:
        container:
          env:
            - {name: A, valueFrom: {secretKeyRef: {name: web-shop-app-secrets, key: a}}}
            - {name: B, value: '{{ secret("web-shop-app-secrets", "b") }}'}
          envFrom: [{secretRef: {name: web-shop-app-secrets}}]
        pod:
          imagePullSecrets: [{name: web-shop-app-secrets}]
          volumes:
            - {name: a, secret: {secretName: web-shop-app-secrets}}
            - {name: b, projected: {sources: [{secret: {name: web-shop-app-secrets}}]}}
    expect: pass

  - name: and to no other by any
    object:
      <<: *workflow
      spec:
        content:
          git: {tokenFrom: {secretKeyRef: &other {name: mail-app-secrets}}}
        container:
          envFrom: [{secretRef: {name: web-shop-app-secrets}}, {secretRef: *other}]
        pod:
          imagePullSecrets: [*other]
          volumes:
            - {name: a, secret: {secretName: mail-app-secrets}}
            - {name: b, projected: {sources: [{configMap: *other}, {secret: *other}]}}
            - {name: c, csi: {nodePublishSecretRef: *other}}
            - {name: d, azureFile: {secretName: mail-app-secrets}}
            - {name: e, cephfs: {secretRef: *other}}
        steps:
          - execute: {tests: [{executionRequest: {envSecrets: [{reference: *other}]}}]}
    expect: fail
    message: only to the Secret web-shop-app-secrets; use it in place of mail-app-secrets
    fields:
      - spec.content.git.tokenFrom.secretKeyRef.name
      - spec.container.envFrom[1].secretRef.name
      - spec.pod.imagePullSecrets[0].name
      - spec.pod.volumes[0].secret.secretName
      - spec.pod.volumes[1].projected.sources[1].secret.name
      - spec.pod.volumes[2].csi.nodePublishSecretRef.name
      - spec.pod.volumes[3].azureFile.secretName
      - spec.pod.volumes[4].cephfs.secretRef.name
      - spec.steps[0].execute.tests[0].executionRequest.envSecrets[0].reference.name

  - name: steps nest to any depth, in templates too
    object:
      <<: *workflow
      kind: TestWorkflowTemplate
      spec:
        after: [{steps: [{parallel: {setup: [{run: {env: [{valueFrom: {secretKeyRef: *other}}]}}]}}]}]
    expect: fail
    fields: ['spec.after[0].steps[0].parallel.setup[0].run.env[0].valueFrom.secretKeyRef.name']

  - name: a reference that was there before is refused in an update
    oldObject: &foreign {<<: *workflow, spec: {container: {envFrom: [{secretRef: *other}]}}}
    object: *foreign
    expect: fail
    message: in place of mail-app-secrets

  - name: the name must be exact, and not computed
    object:
      <<: *workflow
      spec:
        pod:
          imagePullSecrets:
            - name: shop-app-secrets
            - name: web-shop-app-secrets-2
            - name: '{{ config.name }}'
            - mail-app-secrets
    expect: fail
    message: shop-app-secrets, web-shop-app-secrets-2, {{ config.name }}, mail-app-secrets

  - name: only the outer prefix and suffix are taken off the namespace
    user: system:serviceaccount:infra-app-x-cicd-cicd:pipeline-runner
    object: *foreign
    expect: fail
    message: only to the Secret app-x-cicd-app-secrets;

  - name: people are exempt
    user: admin@example.com
    object: *foreign
    expect: skip

  - name: so are other service accounts
    user: system:serviceaccount:app-web-shop-cicd:pipeline-runner-2
    object: *foreign
    expect: skip

  - name: the caller and the suffix are parameters
    set:
      tenant-secret-references.caller: ^team:(.+)$
      tenant-secret-references.secretSuffix: -keys
    user: team:mail
    object: *foreign
    expect: fail
    message: only to the Secret mail-keys;

  - name: no spec
    object: *workflow
    expect: pass

  - name: nulls and look-alikes are no references
    object:
      <<: *workflow
      spec:
        config: {secretName: {type: string}, SECRET: {type: string}, secretRef: {type: string}}
        pod: {imagePullSecrets: null, labels: {Name: x}, volumes: [{secret: null}, {projected: null}]}
        container:
          env:
            - {name: secretKeyRef, value: '{"SecretKeyRef": {"name": "x"}}'}
            - {name: A, valueFrom: {secretKeyRef: null, configMapKeyRef: *other}}
        steps:
          - shell: echo {{ config.secretName }} && python -c 'get_secret(1)'
          - shell: echo the secret (if any)
    expect: pass

  - name: a Job given as text
    object:
      <<: *workflow
      spec: {steps: [{execute: {tests: [{executionRequest: {jobTemplate: 'kind: Job'}}]}}]}
    expect: fail
    fields: ['spec.steps[0].execute.tests[0].executionRequest.jobTemplate']

  - name: secret() with another name
    object: {<<: *workflow, spec: {steps: [{shell: 'echo {{ secret("mail-app-secrets", "a") }}'}]}}
    expect: fail
    message: an expression may read only the Secret web-shop-app-secrets

  - name: secret() after quoted braces and between line breaks
    object: {<<: *workflow, spec: {steps: [{shell: "{{ \"}}\" +\nsecret\n(config.name, \"a\") }}"}]}}
    expect: fail
    message: an expression may read only

  - name: secret() with a name that only starts as the tenant's
    object: {<<: *workflow, spec: {steps: [{condition: 'secret("web-shop-app-secrets" + "2", "a")'}]}}
    expect: fail
    message: an expression may read only

  - name: a key in another case
    object: {<<: *workflow, spec: {pod: {volumes: [{secret: {SecretName: mail-app-secrets}}]}}}
    expect: fail
    message: has the wrong case

  - name: a key with the Kelvin sign, which Go takes for a k
    object:
      <<: *workflow
      spec: {steps: [{steps: [{run: {env: [{valueFrom: {"secret\u212AeyRef": *other}}]}}]}]}
    expect: fail
    message: has the wrong case

  - name: a second name in another case
    object:
      <<: *workflow
      spec:
        pod:
          volumes: [{projected: {sources: [{secret: {name: web-shop-app-secrets, NAME: x}}]}}]
    expect: fail
    message: has the wrong case
