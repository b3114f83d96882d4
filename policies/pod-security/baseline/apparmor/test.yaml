apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: the default profile and the node's own are allowed
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          container.apparmor.security.beta.kubernetes.io/app: runtime/default
          container.apparmor.security.beta.kubernetes.io/proxy: localhost/proxy
          note: unconfined
      spec:
        securityContext: {appArmorProfile: {type: RuntimeDefault}}
        containers:
          - name: app
          - name: proxy
          - name: logs
            securityContext: {appArmorProfile: {type: Localhost, localhostProfile: logs}}
    expect: pass

  - name: Unconfined is refused in the Pod and in every kind of container
    object:
      apiVersion: v1
      kind: Pod
      spec:
        securityContext: {appArmorProfile: {type: Unconfined}}
        containers:
          - name: app
          - name: proxy
            securityContext: {appArmorProfile: {type: Unconfined}}
        initContainers:
          - name: setup
            securityContext: {appArmorProfile: {type: Unconfined}}
        ephemeralContainers:
          - name: debug
            securityContext: {appArmorProfile: {type: Unconfined}}
    expect: fail
    fields:
      - spec.securityContext.appArmorProfile.type
      - spec.containers[1].securityContext.appArmorProfile.type
      - spec.initContainers[0].securityContext.appArmorProfile.type
      - spec.ephemeralContainers[0].securityContext.appArmorProfile.type

  - name: the annotation is checked too
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          container.apparmor.security.beta.kubernetes.io/app: unconfined
          note: unconfined
      spec:
        containers: [{name: app}]
    expect: fail
    message: set the annotation
    fields:
      - metadata.annotations['container.apparmor.security.beta.kubernetes.io/app']

  - name: an update of nothing but the annotation is checked
    oldObject:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          container.apparmor.security.beta.kubernetes.io/app: unconfined
      spec:
        containers: [{name: app}]
    expect: fail

  - name: other annotations can change on a Pod from before the rule
    oldObject:
      apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          container.apparmor.security.beta.kubernetes.io/app: unconfined
      spec:
        containers: [{name: app}]
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        annotations:
          container.apparmor.security.beta.kubernetes.io/app: unconfined
          note: retiring
      spec:
        containers: [{name: app}]
    expect: skip
