apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: references, digests and paths pass
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            args: [--password, $(DB_PASSWORD), --token-file=/run/secrets/token]
            env:
              - {name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}
              - {name: DB_URL, value: "postgres://shop:$(DB_PASSWORD)@db/shop"}
              - {name: COMMIT, value: da39a3ee5e6b4b0d3255bfef95601890afd80709}
    expect: pass

  - name: a controller's variables and arguments are scanned
    object:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        template:
          spec:
            initContainers:
              - {name: migrate, command: [migrate, --password, example]}
            containers:
              - name: app
                env: [{name: DB_PASSWORD, value: example}]
    expect: fail
    message: found a password; keep it in a Secret
    fields:
      - spec.template.spec.initContainers[0].command[2]
      - spec.template.spec.containers[0].env[0].value

  - name: so are a debug container's
    subresource: ephemeralcontainers
    oldObject: {apiVersion: v1, kind: Pod, spec: {containers: [{name: app}]}}
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
        ephemeralContainers: [{name: debug, args: [--password=example]}]
    expect: fail
    fields: ["spec.ephemeralContainers[0].args[0]"]

  - name: a file in a ConfigMap is reported with its line
    object:
      apiVersion: v1
      kind: ConfigMap
      data:
        app.ini: |
          [database]
          url = postgres://user:password@db.example.com/shop
    expect: fail
    message: found a URL with a password on line 2 of this value
    fields: ["data['app.ini']"]
