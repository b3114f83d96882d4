apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: privileged may be false or left out
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
          - name: proxy
            securityContext: {privileged: false}
    expect: pass

  - name: every kind of container is checked
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
          - name: proxy
            securityContext: {privileged: true}
        initContainers:
          - name: setup
            securityContext: {privileged: true}
        ephemeralContainers:
          - name: debug
            securityContext: {privileged: true}
    expect: fail
    fields:
      - spec.containers[1].securityContext.privileged
      - spec.initContainers[0].securityContext.privileged
      - spec.ephemeralContainers[0].securityContext.privileged

  - name: a privileged debug container cannot be added
    subresource: ephemeralcontainers
    oldObject:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app}]
        ephemeralContainers:
          - name: debug
            securityContext: {privileged: true}
    expect: fail
    fields:
      - spec.ephemeralContainers[0].securityContext.privileged

  - name: a controller's template is checked
    object:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        replicas: 1
        template:
          spec:
            containers:
              - name: app
                securityContext: {privileged: true}
    expect: fail
    fields:
      - spec.template.spec.containers[0].securityContext.privileged

  - name: a ReplicaSet from before the rule can be scaled down
    oldObject:
      apiVersion: apps/v1
      kind: ReplicaSet
      spec:
        replicas: 3
        template:
          spec:
            containers:
              - name: app
                securityContext: {privileged: true}
    object:
      apiVersion: apps/v1
      kind: ReplicaSet
      spec:
        replicas: 0
        template:
          spec:
            containers:
              - name: app
                securityContext: {privileged: true}
    expect: skip

  - name: a Pod from before the rule gets no new image
    oldObject:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            image: app:1
            securityContext: {privileged: true}
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            image: app:2
            securityContext: {privileged: true}
    expect: fail
