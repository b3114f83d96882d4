apiVersion: celgate.dev/v1
kind: Test
cases:
  - name: hostPort may be 0 or left out
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            ports: [{containerPort: 80}, {containerPort: 81, hostPort: 0}]
    expect: pass

  - name: any other hostPort is refused
    object:
      apiVersion: v1
      kind: Pod
      spec:
        containers:
          - name: app
            ports: [{containerPort: 80}, {containerPort: 81, hostPort: 81}]
        initContainers:
          - name: setup
            ports: [{containerPort: 82, hostPort: 82}]
    expect: fail
    fields:
      - spec.containers[0].ports[1].hostPort
      - spec.initContainers[0].ports[0].hostPort
