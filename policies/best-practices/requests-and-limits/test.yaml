apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: a limit is also the request, in a template too
    object:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        template:
          spec:
            containers: [{name: app, resources: {requests: {cpu: 100m}, limits: {memory: 1Gi}}}]
    expect: pass

  - name: the Pod may set them for all its containers
    object:
      apiVersion: v1
      kind: Pod
      spec:
        resources: {limits: {cpu: 1, memory: 1Gi}}
        containers: [{name: app}]
    expect: pass

  - name: an init container needs them too
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers: [{name: app, resources: {limits: {cpu: 1, memory: 1Gi}}}]
        initContainers: [{name: setup, resources: {requests: {memory: 1Gi}}}]
    expect: fail
    fields:
      - spec.initContainers[0].resources.limits.memory
      - spec.initContainers[0].resources.requests.cpu
